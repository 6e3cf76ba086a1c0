import { Readable } from 'node:stream';
import { pack } from 'tar-stream';
import type { Images } from './images.ts';

const NAME = 'drover-pause:1';

/** The machine code of a program that sleeps for ever, by architecture. */
const MACHINES: Record<string, { id: number; code: string }> = {
  // mov eax, 34 (pause); syscall; jmp back
  x64: { id: 62, code: 'b822000000 0f05 ebf7' },
  // mov x0…x3, 0; mov x8, 73 (ppoll); svc 0; b back
  arm64: { id: 183, code: '000080d2 010080d2 020080d2 030080d2 280980d2 010000d4 faffff17' },
};
const BASE_ADDRESS = 0x400000;
const FILE_HEADER_BYTES = 64;
const SEGMENT_HEADER_BYTES = 56;

/** A static ELF executable of one segment. */
export function pauseProgram(arch: string): Buffer {
  const machine = MACHINES[arch];
  if (!machine) throw new Error(`a shared network on ${arch} needs infra_image in the docker plugin's settings`);
  const code = Buffer.from(machine.code.replaceAll(' ', ''), 'hex');
  const codeAt = FILE_HEADER_BYTES + SEGMENT_HEADER_BYTES;
  const file = Buffer.alloc(FILE_HEADER_BYTES);
  file.write('\x7fELF\x02\x01\x01', 'latin1'); // 64 bits, little-endian
  file.writeUInt16LE(2, 16); // executable
  file.writeUInt16LE(machine.id, 18);
  file.writeUInt32LE(1, 20); // version
  file.writeUInt32LE(BASE_ADDRESS + codeAt, 24); // entry point
  file.writeUInt32LE(FILE_HEADER_BYTES, 32); // where the segment's header is
  file.writeUInt16LE(FILE_HEADER_BYTES, 52);
  file.writeUInt16LE(SEGMENT_HEADER_BYTES, 54);
  file.writeUInt16LE(1, 56); // one segment
  const segment = Buffer.alloc(SEGMENT_HEADER_BYTES);
  segment.writeUInt32LE(1, 0); // to be loaded
  segment.writeUInt32LE(5, 4); // readable and executable
  segment.writeUInt32LE(BASE_ADDRESS, 16);
  segment.writeUInt32LE(codeAt + code.length, 32); // size in the file
  segment.writeUInt32LE(codeAt + code.length, 40); // size in memory
  segment.writeUInt32LE(0x10000, 48); // alignment
  return Buffer.concat([file, segment, code]);
}

/** Makes the image that holds a network namespace open, so that `bridge` mode depends on no registry. */
export async function ensurePauseImage(images: Images, signal: AbortSignal): Promise<string> {
  if (await images.idOf(NAME)) return NAME;
  const archive = pack();
  archive.entry({ name: 'pause', mode: 0o555 }, pauseProgram(process.arch));
  archive.finalize();
  const query = { fromSrc: '-', repo: NAME, changes: 'ENTRYPOINT ["/pause"]' };
  await images.follow('/images/create', { query, body: Readable.from(archive), signal });
  return NAME;
}
