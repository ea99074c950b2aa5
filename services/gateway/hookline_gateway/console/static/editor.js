// Puts CodeMirror in the place of each editor's textarea, which stays in the form and always holds the same text.
const { Decoration, EditorState, EditorView, MatchDecorator, Prec, ViewPlugin, keymap, tags } = CodeMirror;

const COLOURS = CodeMirror.tagHighlighter([
  { tag: tags.propertyName, class: "t-key" },
  { tag: tags.string, class: "t-text" },
  { tag: [tags.number, tags.bool, tags.null, tags.labelName], class: "t-literal" },
  { tag: tags.comment, class: "t-comment" },
]);

function marking(regexp, className) {
  const matcher = new MatchDecorator({ regexp, decoration: Decoration.mark({ class: className }) });
  const create = (view) => ({
    marks: matcher.createDeco(view),
    update(update) {
      this.marks = matcher.updateDeco(update, this.marks);
    },
  });
  return Prec.highest(ViewPlugin.define(create, { decorations: (plugin) => plugin.marks }));
}

const templateTags = () => marking(/\{\{.*?(\}\}|$)|\{%.*?(%\}|$)/g, "t-template");
const LANGUAGES = {
  yaml: (kind) => [CodeMirror.yaml(), templateTags(), settingsHelp(kind)],
  json: () => CodeMirror.json(),
  template: () => [templateTags(), marking(/\{#.*?(#\}|$)/g, "t-comment"), marking(/<\/?[A-Za-z][\w:-]*/g, "t-key")],
};

// Tab leaves the editor until the user works in it, so that tabbing through the page changes nothing. So it does after Esc.
function tabKey() {
  let isAtWork = false;
  const notice = (event) => {
    if (!["Tab", "Shift"].includes(event.key)) isAtWork = event.type !== "blur" && event.key !== "Escape";
  };
  const atWork = (command) => (view) => isAtWork && command(view);
  const run = (view) => CodeMirror.acceptCompletion(view) || CodeMirror.indentMore(view);
  return [
    EditorView.domEventObservers({ keydown: notice, mousedown: notice, blur: notice }),
    keymap.of([{ key: "Tab", run: atWork(run), shift: atWork(CodeMirror.indentLess) }]),
  ];
}

function mount(editor) {
  const field = editor.querySelector("textarea");
  const help = editor.querySelector(".editor-help");
  const view = new EditorView({
    doc: field.value,
    extensions: [
      EditorView.cspNonce.of(document.querySelector("script[nonce]").nonce),
      EditorView.contentAttributes.of({ "aria-label": field.ariaLabel, "aria-describedby": help.id, tabindex: "0" }),
      EditorState.readOnly.of(field.readOnly),
      EditorState.tabSize.of(2),
      CodeMirror.lineNumbers(),
      CodeMirror.history(),
      CodeMirror.search({ top: true }),
      CodeMirror.highlightSelectionMatches({ minSelectionLength: 2 }),
      CodeMirror.bracketMatching(),
      CodeMirror.syntaxHighlighting(COLOURS),
      LANGUAGES[editor.dataset.language](editor.dataset.kind),
      tabKey(),
      keymap.of([...CodeMirror.searchKeymap, ...CodeMirror.historyKeymap, ...CodeMirror.lintKeymap, ...CodeMirror.defaultKeymap]),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (!docChanged) return;
        field.value = state.doc.toString();
        field.dispatchEvent(new Event("input", { bubbles: true }));
      }),
    ],
  });
  field.hidden = true;
  field.ariaLabel = null;
  field.before(view.dom);
}

const viewIn = (element) => EditorView.findFromDOM(element.querySelector(".cm-editor"));
const lineOf = ({ state: { doc } }, number) => doc.line(Math.min(Number(number), doc.lines));

// The server's findings are listed below the editor, and marked at their lines.
on("htmx:afterSwap", "form:has(.cm-editor)", (form, { target }) => {
  if (!target.matches(".outcome")) return;
  const view = viewIn(form);
  const marks = [...target.querySelectorAll(".findings [data-line]:not([data-line=''])")].map((finding) => {
    const line = lineOf(view, finding.dataset.line);
    const from = line.from + line.text.search(/\S|$/);
    return { from, to: line.to, severity: finding.className, message: finding.dataset.message };
  });
  if (!target.querySelector(".callout.error") || marks.length) view.dispatch(CodeMirror.setDiagnostics(view.state, marks));
});

on("click", "[data-goes-to-line]", (button) => {
  const view = viewIn(button.closest("form"));
  view.dispatch({ selection: { anchor: lineOf(view, button.dataset.goesToLine).to }, scrollIntoView: true });
  view.focus();
});

// Sets an editor's text, as one step that can be undone.
globalThis.setEditorText = (field, insert) => {
  const view = viewIn(field.parentElement);
  view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert } });
};

// Leaving the page asks first while the draft, or a test typed for it, is not saved.
const unsaved = new Set();
let sent = new Map();
on("input", "#draft :is(input, textarea)[name]:not(.cm-editor *), #tests[data-is-own]", (field) => unsaved.add(field));
on("htmx:beforeSend", "#draft", (form, { detail }) => {
  if (detail.elt === form) sent = new Map([...unsaved].map((field) => [field, field.value]));
});
on("htmx:beforeOnLoad", "#draft", (form, { detail }) => {
  if (detail.requestConfig.elt !== form || detail.xhr.status >= 300) return;
  for (const [field, value] of sent) if (field.value === value) unsaved.delete(field);
});
window.addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

// What a save found wrong gives way to the next check. Any other refusal stays, to be read while editing.
on("input", "#text", () => document.querySelector("#refusal:has(.findings)")?.replaceChildren());

document.querySelectorAll(".editor").forEach(mount);
