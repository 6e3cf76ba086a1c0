import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  paginateListObjectsV2,
  type S3Client,
} from '@aws-sdk/client-s3';
import pMap from 'p-map';
import type { Blobs } from '../blobs.ts';
import { FAN_OUT } from './batches.ts';

export class S3Blobs implements Blobs {
  constructor(
    private readonly client: S3Client,
    private readonly bucket: string,
  ) {}

  async put(key: string, data: Uint8Array): Promise<void> {
    await this.client.send(new PutObjectCommand({ Bucket: this.bucket, Key: key, Body: data }));
  }

  async get(key: string): Promise<Uint8Array | undefined> {
    try {
      const { Body } = await this.client.send(new GetObjectCommand({ Bucket: this.bucket, Key: key }));
      return await Body?.transformToByteArray();
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      throw error;
    }
  }

  async list(prefix: string): Promise<{ key: string; size: number }[]> {
    const listed = [];
    for await (const page of paginateListObjectsV2({ client: this.client }, { Bucket: this.bucket, Prefix: prefix })) {
      for (const { Key = '', Size = 0 } of page.Contents ?? []) listed.push({ key: Key, size: Size });
    }
    return listed;
  }

  /**
   * Deletes by one call each: deletes are free, and the batch call carries keys in XML, which cannot hold every
   * character.
   */
  async delete(keys: readonly string[]): Promise<void> {
    await pMap(keys, (Key) => this.client.send(new DeleteObjectCommand({ Bucket: this.bucket, Key })), FAN_OUT);
  }
}
