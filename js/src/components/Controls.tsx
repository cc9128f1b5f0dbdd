import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { isJsonEqual } from "../equality.ts";
import type { Control } from "../protocol.ts";
import { getHelpAttributes, useExplorerContext } from "./context.ts";

type Props = { control: Control };

function useControlValue({ key }: Control) {
  const { session } = useExplorerContext();
  const value = session.state.value[key] ?? null;
  return [
    value,
    (nextValue: typeof value = null) => session.updateState({ [key]: nextValue }),
  ] as const;
}

/** The slider of K, whose value may lie between its stops. */
function Slider({ control }: Props) {
  const { session } = useExplorerContext();
  const [value, setValue] = useControlValue(control);
  const presetValues = control.options.map((option) => Number(option.value));
  const presetIndex = presetValues.findLastIndex((preset) => preset <= Number(value));
  return (
    <>
      <input
        type="range"
        aria-label={control.name}
        aria-valuetext={String(value)}
        min={0}
        max={presetValues.length - 1}
        value={Math.max(presetIndex, 0)}
        onInput={({ currentTarget }) => setValue(presetValues[currentTarget.valueAsNumber])}
      />
      {session.kernel ? (
        <NumberInput value={Number(value)} setValue={setValue} />
      ) : (
        <span class="xi-number">{value}</span>
      )}
    </>
  );
}

/** A slider whose value is always one of its options. */
function OptionSlider({ control }: Props) {
  const [value, setValue] = useControlValue(control);
  const index = control.options.findIndex((option) => option.value === value);
  const text = control.options[index]?.text;
  return (
    <>
      <input
        type="range"
        aria-label={control.name}
        aria-valuetext={text}
        min={0}
        max={control.options.length - 1}
        value={index}
        onInput={({ currentTarget }) =>
          setValue(control.options[currentTarget.valueAsNumber]?.value)
        }
      />
      <span class="xi-number">{text}</span>
    </>
  );
}

function NumberInput({ value, setValue }: { value: number; setValue: (value: number) => void }) {
  // Uncontrolled input: a re-render must not overwrite a partly typed value.
  const inputRef = useRef<HTMLInputElement>(null);
  const syncInput = () => {
    if (inputRef.current && inputRef.current.valueAsNumber !== value)
      inputRef.current.valueAsNumber = value;
  };
  useLayoutEffect(syncInput, [value]);
  return (
    <input
      ref={inputRef}
      type="number"
      class="xi-number"
      aria-label="Number of cells"
      min={1}
      required
      onInput={({ currentTarget: input }) => input.validity.valid && setValue(input.valueAsNumber)}
      onBlur={syncInput}
    />
  );
}

function RadioGroup({ control }: Props) {
  const [value, setValue] = useControlValue(control);
  const groupName = useMemo(() => `xi-${Math.random()}`, []);
  return (
    <div class="xi-buttons" role="radiogroup" aria-label={control.name}>
      {control.options.map((option) => (
        <label key={option.text} data-help={option.help}>
          <input
            type="radio"
            name={groupName}
            aria-description={option.help}
            checked={isJsonEqual(option.value, value)}
            onChange={() => setValue(option.value)}
          />
          {option.text}
        </label>
      ))}
    </div>
  );
}

function Select({ control }: Props) {
  const [value, setValue] = useControlValue(control);
  return (
    <select
      aria-label={control.name}
      value={control.options.findIndex((option) => isJsonEqual(option.value, value))}
      onChange={({ currentTarget }) =>
        setValue(control.options[currentTarget.selectedIndex]?.value)
      }
    >
      {control.options.map((option, index) => (
        <option key={index} value={index}>
          {option.text}
        </option>
      ))}
    </select>
  );
}

function SearchInput({ control }: Props) {
  const [value, setValue] = useControlValue(control);
  return (
    <input
      type="search"
      aria-label={control.name}
      placeholder={control.help ? undefined : control.name}
      value={String(value)}
      onInput={({ currentTarget }) => setValue(currentTarget.value)}
    />
  );
}

const INPUT_BY_KIND = {
  slider: Slider,
  option_slider: OptionSlider,
  buttons: RadioGroup,
  select: Select,
  search: SearchInput,
};

export function Controls({ controls }: { controls: Control[] }) {
  const advancedControls = controls.filter((control) => control.isAdvanced);
  return (
    <div class="xi-controls">
      {controls.map((control) => {
        const Input = INPUT_BY_KIND[control.kind];
        return control.isAdvanced ? null : (
          <div class="xi-control" key={control.key} data-focus-help={control.help}>
            {control.help && (
              <span {...getHelpAttributes(control.help)}>{control.label ?? control.name}</span>
            )}
            <Input control={control} />
          </div>
        );
      })}
      {advancedControls.length > 0 && <AdvancedControls controls={advancedControls} />}
    </div>
  );
}

/** A button that discloses `controls`, and counts those that are not at their first option. */
function AdvancedControls({ controls }: { controls: Control[] }) {
  const { session } = useExplorerContext();
  const [isOpen, setIsOpen] = useState(false);
  const containerRef = useRef<HTMLDivElement>(null);
  const buttonRef = useRef<HTMLButtonElement>(null);
  const changedCount = controls.filter(
    ({ key, options }) => !isJsonEqual(session.state.value[key], options[0]?.value),
  ).length;

  useLayoutEffect(() => {
    if (!isOpen) return;
    const container = containerRef.current as HTMLDivElement;
    const controller = new AbortController();
    const { signal } = controller;
    const closeIfOutside = (event: Event) => {
      if (!event.composedPath().includes(container)) setIsOpen(false);
    };
    const closeOnEscape = (event: KeyboardEvent) => {
      if (event.key !== "Escape") return;
      setIsOpen(false);
      buttonRef.current?.focus();
    };
    document.addEventListener("pointerdown", closeIfOutside, { signal, capture: true });
    // A change of focus within a shadow root does not reach the document.
    container.getRootNode().addEventListener("focusin", closeIfOutside, { signal });
    container.addEventListener("keydown", closeOnEscape, { signal });
    return () => controller.abort();
  }, [isOpen]);

  return (
    <div class="xi-more" ref={containerRef}>
      <button
        type="button"
        ref={buttonRef}
        aria-label="More settings"
        aria-expanded={isOpen}
        data-count={changedCount || undefined}
        onClick={() => setIsOpen(!isOpen)}
      >
        More
      </button>
      {isOpen && (
        <div class="xi-popover">
          {controls.map((control) => {
            const Input = INPUT_BY_KIND[control.kind];
            return (
              <div key={control.key}>
                <span>{control.name}</span>
                <p class="xi-note">{control.help}</p>
                <Input control={control} />
              </div>
            );
          })}
        </div>
      )}
    </div>
  );
}
