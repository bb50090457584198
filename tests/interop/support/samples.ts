// Inputs that several tests share.

/** About 300 KB of distinct lines, with characters that a careless cut or escape would damage. */
export const bigText = Array.from(
  { length: 4000 },
  (_, line) =>
    `${line}\tparcel "${(line * 7919) % 10007}" left C:\\depot for Zürich, 東京 🚚 on time`,
)
  .map((line, index) => line + (index % 9 === 0 ? "\r\n" : "\n"))
  .join("");
