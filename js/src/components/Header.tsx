import { useExplorerContext } from "./context.ts";
import { ErrorMessage } from "./Panel.tsx";

export function Header() {
  const { session } = useExplorerContext();
  const { headline, dependence, choices, notes, error, panels, comparisonOffer } = session.page;
  const groupingSuggestion = panels.groups && session.getResponse("groups")?.note;
  const noteElement = notes.length > 0 && <p class="xi-note">{notes.join(" ")}</p>;
  return (
    <div class="xi-header">
      <div class="xi-title-row">
        <div class="xi-headline">
          <span class="xi-logo" aria-hidden="true">
            ξ
          </span>
          <span>{headline}</span>
        </div>
        {dependence && (
          <div class="xi-control">
            <span data-help={dependence.help}>Assuming</span>
            <select
              aria-label="Assuming"
              value={dependence.selected}
              onChange={({ currentTarget }) =>
                session.runCommand("assume", { index: Number(currentTarget.value) })
              }
            >
              {dependence.options.map((option, index) => (
                <option key={index} value={index}>
                  {option}
                </option>
              ))}
            </select>
          </div>
        )}
      </div>
      {choices.length > 0 && (
        <div class="xi-controls">
          {choices.map(({ role, options, selected }) => (
            <div class="xi-control" key={role}>
              <span>{role}</span>
              <select
                aria-label={role}
                value={selected ?? ""}
                onChange={({ currentTarget }) =>
                  session.runCommand("select", { role, option: currentTarget.value })
                }
              >
                {selected === null && (
                  <option value="" disabled>
                    Choose…
                  </option>
                )}
                {options.map((option) => (
                  <option key={option} value={option}>
                    {option}
                  </option>
                ))}
              </select>
            </div>
          ))}
          {noteElement}
        </div>
      )}
      {choices.length === 0 && noteElement}
      {groupingSuggestion && (
        <p class="xi-note">
          {groupingSuggestion}{" "}
          <button type="button" onClick={() => session.runCommand("group")}>
            {panels.groups?.title}
          </button>
        </p>
      )}
      {comparisonOffer && (
        <p class="xi-note">
          {comparisonOffer}{" "}
          <button
            type="button"
            disabled={session.isRunningCommand.value}
            onClick={() => session.runCommand("compare")}
          >
            Compare models
          </button>
        </p>
      )}
      {error && <ErrorMessage error={error} />}
    </div>
  );
}
