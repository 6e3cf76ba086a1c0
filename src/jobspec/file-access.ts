/** What `file()` and its kin may see. Where a reading is given none, they are refused. */
export interface FileAccess {
  /** An absolute path. As in Nomad, relative paths start here. */
  workingDirectory: string;
  home: string;
  /** What is at a path, following links. Undefined if nothing is there. */
  stat(path: string): { kind: 'file' | 'directory' | 'other'; bytes: number } | undefined;
  read(path: string): Uint8Array;
  /** The names in a directory. */
  list(path: string): string[];
}
