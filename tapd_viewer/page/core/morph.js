// Updates drawn text in place, so that a reader's selection outlasts the streaming of a reply.

/** Make the children of `element` those of `model`. @param {Node} element @param {Node} model */
export function morph(element, model) {
  const present = [...element.childNodes];
  const wanted = [...model.childNodes];
  wanted.forEach((next, at) => {
    const now = present[at];
    if (!now) element.appendChild(next);
    else if (now instanceof Text && next instanceof Text) extend(now, next.data);
    else if (isAlike(now, next)) morph(now, next);
    else now.replaceWith(next);
  });
  for (const surplus of present.slice(wanted.length)) surplus.remove();
}

/** @param {Text} text @param {string} data */
function extend(text, data) {
  let same = 0;
  while (same < text.length && text.data[same] === data[same]) same++;
  text.replaceData(same, text.length, data.slice(same));
}

/** What holds a control is never kept, as its listeners would not come along. @param {Node} now @param {Node} next */
function isAlike(now, next) {
  const controls = "button, details";
  const isInert = next instanceof Element && !next.matches(controls) && !next.querySelector(controls);
  return isInert && now.cloneNode().isEqualNode(next.cloneNode());
}
