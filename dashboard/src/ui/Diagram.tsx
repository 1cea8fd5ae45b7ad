// Boxes and arrows, from left to right. The layout library is heavy, so load this lazily.
import dagre from "@dagrejs/dagre";
import type { ReactNode } from "react";

interface DiagramProps {
  label: string;
  boxes: { id: string; width: number; height: number; content: ReactNode }[];
  arrows: (readonly [from: string, to: string])[];
  /** The length of the shortest arrow. */
  gap: number;
  /** Keeps the boxes in the order given, even if arrows then cross. */
  isOrdered?: boolean;
}

export function Diagram({ label, boxes, arrows, gap, isOrdered }: DiagramProps): ReactNode {
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: "LR",
    nodesep: 16,
    ranksep: gap,
    marginx: 24,
    marginy: 24,
  });
  for (const { id, width, height } of boxes) graph.setNode(id, { width, height });
  for (const [from, to] of arrows) if (graph.hasNode(to)) graph.setEdge(from, to, {});
  dagre.layout(graph, { disableOptimalOrderHeuristic: isOrdered });
  const { width, height } = graph.graph();
  const lines = graph
    .edges()
    .map((edge) => (graph.edge(edge).points as { x: number; y: number }[]).map(({ x, y }) => `${x},${y}`).join(" "));
  return (
    <div className="graph" role="group" aria-label={label} tabIndex={0}>
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden>
          <marker id="arrow" viewBox="0 0 8 8" refX={8} refY={4} markerWidth={6} markerHeight={6} orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {lines.map((points) => (
            <polyline key={points} points={points} markerEnd="url(#arrow)" />
          ))}
        </svg>
        <ul>
          {boxes.map(({ id, content, ...size }) => {
            const { x, y } = graph.node(id);
            return (
              <li key={id} style={{ left: x - size.width / 2, top: y - size.height / 2, ...size }}>
                {content}
              </li>
            );
          })}
        </ul>
      </div>
    </div>
  );
}
