import { type ReactNode, useEffect, useRef, useState } from "react";
import type uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { Api } from "../../api/types";
import { lazyModule } from "../../app/lazyModule";
import { useTheme } from "../../app/theme";

export interface ChartKind {
  shape: "bars" | "lines";
  format: (value: number) => string;
  /** A canvas cannot read the theme's variables, so each colour must suit both themes. */
  series: { label: string; colour: string; valueOf: (period: Api["Period"]) => number | null }[];
}

const useUplot = lazyModule(() => import("uplot"));

const HEIGHT = 200;
const AXIS_COLOURS = { light: { text: "#59616e", grid: "#eceef2" }, dark: { text: "#9aa3b2", grid: "#262b35" } };
const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

function optionsFor(
  Plot: typeof uPlot,
  { shape, format, series }: ChartKind,
  theme: "light" | "dark",
): Omit<uPlot.Options, "width"> {
  const { text, grid } = AXIS_COLOURS[theme];
  const axis: uPlot.Axis = {
    stroke: text,
    font: "11px Inter, sans-serif",
    ticks: { show: false },
    grid: { stroke: grid, width: 1 },
  };
  const style = (colour: string): uPlot.Series =>
    shape === "bars"
      ? { fill: colour, width: 0, paths: Plot.paths.bars!({ size: [0.75] }), points: { show: false } }
      : { width: 1.5, points: { show: true, size: 4, fill: colour } };
  return {
    height: HEIGHT,
    cursor: { y: false, drag: { x: false, y: false } },
    legend: { markers: { width: 0, fill: (_, index) => series[index - 1]?.colour ?? "" } },
    scales: {
      // The first and last bars would otherwise be cut in half.
      x: { range: (_, first, last) => [first - (last - first) / 100, last + (last - first) / 100] },
      y: { range: (_, _least, most) => [0, Math.max(1, most) * 1.1] },
    },
    axes: [
      { ...axis, grid: { show: false }, space: 70, size: 40 },
      { ...axis, size: 60, incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map(format) },
    ],
    series: [
      {},
      ...series.map(({ label, colour }): uPlot.Series => ({
        label,
        stroke: colour,
        value: (_, value) => (value === null ? "–" : format(value)),
        ...style(colour),
      })),
    ],
  };
}

/** `summary` is what a screen reader says in its place. */
export function Chart({
  kind,
  periods,
  summary,
}: {
  kind: ChartKind;
  periods: Api["Period"][];
  summary: string;
}): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const theme = useTheme();
  const Plot = useUplot()?.default;

  useEffect(() => {
    if (!Plot) return;
    const element = host.current!;
    const made = new Plot({ ...optionsFor(Plot, kind, theme), width: element.clientWidth }, undefined, element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    setPlot(made);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [Plot, kind, theme]);

  useEffect(() => {
    plot?.setData([
      periods.map(({ start }) => Date.parse(start) / 1000),
      ...kind.series.map(({ valueOf }) => periods.map(valueOf)),
    ]);
  }, [plot, kind, periods]);

  return <div className="chart" ref={host} role="img" aria-label={summary} />;
}
