// The little Markdown that the manual's pages use: paragraphs, code, lists and tables.

function markdown(page) {
  const block = part => {
    if (part.startsWith("|")) {
      const [titles, , ...rows] = part.split("\n").map(row =>
        row
          .split("|")
          .slice(1, -1)
          .map(cell => cell.trim()),
      );
      return table(
        titles.map((title, index) => [title, row => prose(row[index] ?? "")]),
        rows,
      );
    }
    if (part.startsWith("- "))
      return h(
        "ul",
        part
          .slice(2)
          .split("\n- ")
          .map(item => h("li", prose(item))),
      );
    return h("p", prose(part));
  };
  const language = page.includes("```fortran") ? languageOf(".cuf") : CPP;
  const section = (part, index) =>
    index % 2
      ? h(
          "pre",
          part
            .trimEnd()
            .split("\n")
            .map(line => [colouredText(line, language), "\n"]),
        )
      : part
          .split("\n\n")
          .map(it => it.trim())
          .filter(Boolean)
          .map(block);
  return h(".prose", page.split(/^```.*\n?/m).map(section));
}
