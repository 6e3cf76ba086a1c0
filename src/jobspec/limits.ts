/** Bounds on reading one file. docs/job-files.md states each. */
export const FILE_LIMITS = {
  /** Bounds a job file, a var file, a file read by `file()`, and the characters of any one string. */
  bytes: 4 * 1024 * 1024,
  /** Blocks, brackets and templates within each other. Keeps the parser's recursion far from the stack's end. */
  nesting: 100,
  /** Expressions and blocks as written. Bounds the memory of the syntax tree. */
  elements: 400_000,
  /** Evaluated expressions, made blocks and collection elements; 32 characters of text count as one. */
  steps: 1_000_000,
  /** Expressions within each other while evaluating, through chains of locals too. */
  evaluationDepth: 400,
  /** Nomad's own bound on `range`. */
  range: 1024,
  /** Reading stops after this many errors. */
  errors: 50,
} as const;
