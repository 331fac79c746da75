// Code, coloured by what most languages share: comments, strings, numbers and keywords.

import { h } from "../core/dom.js";
import { MASK, plain } from "./plain.js";

const KEYWORDS = `as async await break case catch class const continue def default defer del do
  done elif else enum except export extends false False fi finally fn for from func function if
  impl import in interface lambda let match mut new nil None not null package pub raise return
  self static struct switch then this throw true True try type use var void while with yield`;

const HASH_COMMENTS = /^(py|python|sh|bash|zsh|shell|rb|ruby|ya?ml|toml|r|pl|ex|dockerfile)$/;
const SLASH_COMMENTS =
  /^([cm]?[jt]sx?|javascript|typescript|json[c5]?|c|h|[ch]pp|cc|cs|go|rs|rust|java|kt|kotlin|swift|scala|php|css|dart|zig)$/;

/** @param {string} comment */
function grammar(comment) {
  const rules = [
    MASK.source,
    `(?<comment>${comment})`,
    String.raw`(?<string>"""[^]{0,4000}?"""|"(?:[^"\\\n]|\\.){0,2000}"|(?<![A-Za-z]{2})'(?:[^'\\\n]|\\.){0,500}')`,
    String.raw`(?<number>\b\d[\d_]*(?:\.\d+)?\b)`,
    String.raw`(?<keyword>(?<![\w./-])(?:${KEYWORDS.split(/\s+/).join("|")})(?![\w/-]))`,
  ];
  return new RegExp(rules.join("|"), "g");
}

const WITH_HASHES = grammar(String.raw`(?<!\S)#.*`);
const WITH_SLASHES = grammar(String.raw`(?<!:)//.*|/\*[^]{0,4000}?\*/`);

/** @param {string} text @param {string} language a fence's label, or a file's name */
export function coloured(text, language) {
  const name = language.toLowerCase().replace(/^.*[./]/s, "");
  const rules = (HASH_COMMENTS.test(name) && WITH_HASHES) || (SLASH_COMMENTS.test(name) && WITH_SLASHES);
  if (!rules) return plain(text);
  const drawn = [];
  let at = 0;
  for (const match of text.matchAll(rules)) {
    const kind = Object.entries(match.groups ?? {}).find(([, found]) => found)?.[0];
    if (!kind) continue;
    drawn.push(plain(text.slice(at, match.index)), h(`span.token-${kind}`, plain(match[0])));
    at = match.index + match[0].length;
  }
  return [...drawn, plain(text.slice(at))].flat();
}

/** @param {string} text */
export function code(text, language = "") {
  return h("pre.code", coloured(text, language));
}
