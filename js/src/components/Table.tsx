import type { Table } from "../protocol.ts";
import { getHelpAttributes } from "./context.ts";

/** The first cell of each row is its header. A wide table scrolls sideways. */
export function TableView({ table, name }: { table: Table; name?: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable region must be focusable
    <div class="xi-table" tabIndex={0}>
      <table aria-label={name}>
        <thead>
          <tr>
            {table.columns.map((column, index) => (
              <th scope="col" key={index}>
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {table.rows.map((cells, rowIndex) => (
            <tr key={rowIndex}>
              {cells.map(({ text, detail, help, tone }, index) => {
                const Cell = index ? "td" : "th";
                return (
                  <Cell key={index} data-tone={tone}>
                    <span {...getHelpAttributes(help)}>{text}</span>
                    {detail && <small> {detail}</small>}
                  </Cell>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
