/** The start of an ID, as people see and type it. */
export const shortId = (id: string): string => id.slice(0, 8);
