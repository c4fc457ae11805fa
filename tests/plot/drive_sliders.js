// It moves each explorer's sliders by their keys, as a user would, and logs what the page shows.
// `STOPS` has, for this page or for each of its frames, the (round, example) pairs to visit.
const pause = () => new Promise((resolve) => setTimeout(resolve, 30))

function* everywhere(root, selector) {
  yield* root.querySelectorAll(selector)
  for (const each of root.querySelectorAll("*")) {
    if (each.shadowRoot) yield* everywhere(each.shadowRoot, selector)
  }
}

async function shown(page) {
  const find = (selector) => [...everywhere(page.document, selector)]
  const texts = (elements) => [...elements].map((each) => each.textContent)
  const models = [...page.Bokeh.documents[0].all_models]
  const sources = (name) => models.filter((each) => each.name === name).map((each) => each.data)
  const labelings = []
  for (const each of find(".truth, .rival")) {
    const labeling = {
      alpha: each.querySelector(".alpha")?.textContent,
      loss: each.querySelector(".loss")?.textContent,
      labels: texts(each.querySelectorAll(".label, .text")),
      wrong: [...each.querySelectorAll(".label")].map((cell) => cell.matches(".wrong")),
    }
    const image = each.querySelector("img")
    if (image) {
      await image.decode()
      labeling.image = image.src
    }
    labelings.push(labeling)
  }
  return {
    title: texts(find("h1, h2")),
    facts: texts(find(".fact b")),
    key: texts(find(".key span")),
    names: sources("names").flatMap((data) => data.text),
    weights: Array.from(sources("weights")[0].value),
    blocks: sources("blocks")[0],
    labelings,
    foreign: find("marquee, mjx-container, script[src], link[href], img:not([src^='data:'])").length,
    requests: page.performance.getEntriesByType("resource").map((entry) => entry.name),
  }
}

async function visit(page, stops) {
  const seen = []
  for (const stop of stops) {
    const handles = [...everywhere(page.document, "[role=slider]")]
    for (const [index, handle] of handles.entries()) {
      const press = (key) => handle.dispatchEvent(new KeyboardEvent("keydown", {key}))
      press("Home")
      for (let step = 0; step < stop[index]; step++) press("ArrowRight")
    }
    await pause()
    seen.push(await shown(page))
  }
  return seen
}

addEventListener("load", async () => {
  const seen = []
  for (const [index, stops] of STOPS.entries()) {
    const page = frames[index] ?? window
    while (everywhere(page.document, "h2").next().done) await pause()
    seen.push(await visit(page, stops))
  }
  console.log(`SEEN ${encodeURIComponent(JSON.stringify(seen))} END`)
})
