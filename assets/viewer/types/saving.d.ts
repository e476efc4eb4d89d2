// What is handed over to be saved as a file.

interface SavedPicture {
  /** The file's name, with no ending. */
  name: string;
  svgText: string;
}

interface SavedTable {
  title: string;
  note?: string;
  columns: string[];
  /** In the order in which they are shown. CSV is written from these. */
  rows: Cell[][];
  /** The rows as the page rounds them, for Markdown and LaTeX. By default they are `rows`. */
  shown?: string[][];
}
