import { buffer } from 'node:stream/consumers';
import { crc32, deflateRawSync } from 'node:zlib';
import { pack } from 'tar-stream';

/** Each entry is a tar header with its `text`. */
export function tarOf(entries): Promise<Buffer> {
  const archive = pack();
  for (const { text = '', ...header } of entries) archive.entry(header, text);
  archive.finalize();
  return buffer(archive);
}

const numbers = (bytes: 2 | 4, ...values: number[]) =>
  Buffer.from((bytes === 2 ? Uint16Array : Uint32Array).from(values).buffer);

/** Takes the same entries. No library will write the bad ones. */
export function zipOf(entries): Buffer {
  const [files, directory] = [[], []];
  let offset = 0;
  for (const { name, text = '', type, linkname, mode = 0o644, flags = 0x800 } of entries) {
    const content = Buffer.from(linkname ?? text);
    const [path, packed] = [Buffer.from(type === 'directory' ? `${name}/` : name), deflateRawSync(content)];
    const header = Buffer.concat([
      numbers(2, 20, flags, 8, 0, 33),
      numbers(4, crc32(content), packed.length, content.length),
      numbers(2, path.length, 0),
    ]);
    const attributes = ((type === 'symlink' ? 0o120000 : 0o100000) | mode) << 16;
    directory.push(
      numbers(2, 0x4b50, 0x0201, 0x031e),
      header,
      numbers(2, 0, 0, 0),
      numbers(4, attributes, offset),
      path,
    );
    files.push(Buffer.concat([numbers(4, 0x04034b50), header, path, packed]));
    offset += files.at(-1).length;
  }
  const listing = Buffer.concat(directory);
  const end = [numbers(2, 0x4b50, 0x0605, 0, 0, entries.length, entries.length), numbers(4, listing.length, offset)];
  return Buffer.concat([...files, listing, ...end, numbers(2, 0)]);
}
