const MB = 1024 * 1024;

/** What the parts that are read may unpack to, together. Pictures are never unpacked. */
export const UNPACKED_BYTES_MAX = 64 * MB;
/** The same for a Word document, which is not read as a stream. */
export const WORD_BYTES_MAX = 8 * MB;
