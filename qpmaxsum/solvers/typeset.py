"""The mathematics of each formulation, for notebooks."""

from collections.abc import Mapping

import cvxpy as cp

OBJECTIVE = ""

_QUALITY = r"\sum_{t,y} q_t(y)\,\beta_t(y) + \sum_{tt',y,y'} g_{tt'}(y,y')\,\beta_{tt'}(y,y')"
_POLYTOPE = {
    "normalisation": r"\sum_y \beta_t(y) = 1",
    "marginalisation": r"\beta_t(y) = \sum_{y'} \beta_{tt'}(y,y')",
    "nonnegativity": r"\beta \ge 0",
    "forbidden": r"\beta = 0 \text{ where the quality is } -\infty",
}
_PRIMAL = r"\frac12 \lVert w \rVert^2 + \sum_j C_j \xi_j"
_ROWS = {
    "hard": r"\langle w, z_i \rangle \ge b_i",
    "margin": r"\langle w, z_i \rangle \ge b_i - \xi_j \text{ for } i \in I_j",
}
_SIZES = {"above": r"w_k \le s_k", "below": r"-s_k \le w_k"}
# By the function that builds a model, then by constraint. A bar would end a Markdown table's cell.
MATHEMATICS: dict[str, dict[str, str]] = {
    "lp_relaxation": {OBJECTIVE: _QUALITY, **_POLYTOPE},
    "integer_program": {OBJECTIVE: _QUALITY + r" \text{ over whole } \beta", **_POLYTOPE},
    "min_height": {
        OBJECTIVE: r"\sum_t u_t + \sum_{tt'} u_{tt'}",
        "maximum": r"q^\varphi_t(y) \le u_t, \quad g^\varphi_{tt'}(y,y') \le u_{tt'}",
    },
    "strictly_trivial_equivalent": {
        OBJECTIVE: r"\delta",
        "rival": r"q^\varphi_t(y^\ast_t) - q^\varphi_t(y) \ge \delta, \quad "
        r"g^\varphi_{tt'}(y^\ast_t,y^\ast_{t'}) - g^\varphi_{tt'}(y,y') \ge \delta",
        "cap": r"\delta \le \max(1, \lVert \theta \rVert_\infty)",
    },
    "svm_primal": {OBJECTIVE: _PRIMAL, **_ROWS},
    "svm_dual": {
        OBJECTIVE: r"\sum_i b_i \alpha_i - \frac12 \lVert \sum_i \alpha_i z_i \rVert^2",
        "nonnegativity": r"\alpha \ge 0",
        "budget": r"\sum_{i \in I_j} \alpha_i = C_j",
        "unregularised": r"\sum_i \alpha_i z_i = 0 \text{ on the potentials}",
    },
    "margin_lp": {OBJECTIVE: r"\sum_k s_k", "margin": r"\langle w, z_i \rangle \ge 1", **_SIZES},
    "l1_lp": {OBJECTIVE: r"\sum_k s_k + \sum_j C_j \xi_j", **_ROWS, **_SIZES},
    "compact_primal": {
        OBJECTIVE: r"\frac12 \lVert w \rVert^2 + \sum_j C_j \, (\sum_f u_{jf} - F(x^j, y^j))",
        "maximum": r"\theta^\varphi_{jf}(y) + L_{jf}(y) \le u_{jf} \text{ on node or edge } f",
        "hard": _ROWS["hard"],
    },
    "factored_dual": {
        OBJECTIVE: r"\sum_j C_j \langle L_j, \beta_j \rangle - \frac12 \lVert \sum_j C_j \, "
        r"(\Psi(x^j, y^j) - \Psi(x^j, \beta_j)) + \sum_{i \in I_0} \alpha_i z_i \rVert^2",
        "hard": r"\alpha \ge 0",
        **_POLYTOPE,
    },
    "log_loss": {
        OBJECTIVE: _PRIMAL,
        "partition": r"\log \sum_{i \in I_j} \exp(b_i - \langle w, z_i \rangle) \le \xi_j",
    },
}
_LONGEST_TEXT = 80


def model_markdown(
    objective: cp.Minimize | cp.Maximize,
    variables: Mapping[str, cp.Variable],
    constraints: Mapping[str, cp.Constraint],
    formulas: Mapping[int, str],
) -> str:
    """`formulas` are by the `id` of an expression or constraint. Other parts get cvxpy's text."""

    def shown(part: cp.Expression | cp.Constraint) -> str:
        if part.id in formulas:
            return f"${formulas[part.id]}$"
        text = " ".join(str(part).split())
        return _verbatim(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")

    sense = "minimise" if isinstance(objective, cp.Minimize) else "maximise"
    sizes = ", ".join(f"{_verbatim(name)} ({each.size:,})" for name, each in variables.items())
    lines = [
        "| | | name | rows |",
        "|---|:--|:--|--:|",
        f"| {sense} | {shown(objective.expr)} | | |",
    ]
    lead = "subject to"
    for name, constraint in constraints.items():
        if constraint.size:
            lines.append(
                f"| {lead} | {shown(constraint)} | {_verbatim(name)} | {constraint.size:,} |"
            )
            lead = ""
    return "\n".join([*lines, "", f"Variables: {sizes}"])


def _verbatim(text: str) -> str:
    """Character references mean nothing to Markdown, and MathJax skips code."""
    safe = "".join(c if c.isalnum() or c == " " else f"&#{ord(c)};" for c in str(text))
    return f"<code>{safe}</code>"
