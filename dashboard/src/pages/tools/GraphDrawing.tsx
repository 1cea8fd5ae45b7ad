import dagre from "@dagrejs/dagre";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Api } from "../../api/types";
import { toolPath } from "../../ui/links";
import { Text } from "../../ui/Text";

const NODE_HEIGHT = 36;
const CHARACTER_WIDTH = 8;

export function GraphDrawing({ nodes, current }: { nodes: Api["GraphNode"][]; current: string }): ReactNode {
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: "LR",
    nodesep: 16,
    ranksep: 64,
    marginx: 24,
    marginy: 24,
  });
  for (const { name } of nodes) graph.setNode(name, { width: name.length * CHARACTER_WIDTH + 32, height: NODE_HEIGHT });
  for (const { name, depends_on: callees } of nodes) {
    for (const callee of callees) if (graph.hasNode(callee)) graph.setEdge(name, callee, {});
  }
  dagre.layout(graph);
  const { width, height } = graph.graph();
  const arrows = graph
    .edges()
    .map((edge) => (graph.edge(edge).points as { x: number; y: number }[]).map(({ x, y }) => `${x},${y}`).join(" "));
  return (
    <div className="graph">
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden>
          <marker id="arrow" viewBox="0 0 8 8" refX={8} refY={4} markerWidth={6} markerHeight={6} orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {arrows.map((points) => (
            <polyline key={points} points={points} markerEnd="url(#arrow)" />
          ))}
        </svg>
        {nodes.map(({ name }) => {
          const box = graph.node(name);
          const style = {
            left: box.x - box.width / 2,
            top: box.y - box.height / 2,
            width: box.width,
            height: box.height,
          };
          return (
            <Link key={name} href={toolPath(name, "graph")} style={style} aria-current={name === current}>
              <Text>{name}</Text>
            </Link>
          );
        })}
      </div>
    </div>
  );
}
