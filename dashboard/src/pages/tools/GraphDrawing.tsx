import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Api } from "../../api/types";
import { Diagram } from "../../ui/Diagram";
import { toolPath } from "../../ui/links";
import { Text } from "../../ui/Text";

const NODE_HEIGHT = 36;
const CHARACTER_WIDTH = 8;

export function GraphDrawing({ nodes, current }: { nodes: Api["GraphNode"][]; current: string }): ReactNode {
  const boxes = nodes.map(({ name }) => ({
    id: name,
    width: name.length * CHARACTER_WIDTH + 32,
    height: NODE_HEIGHT,
    content: (
      <Link href={toolPath(name, "graph")} aria-current={name === current}>
        <Text>{name}</Text>
      </Link>
    ),
  }));
  const arrows = nodes.flatMap(({ name, depends_on: callees }) => callees.map((callee) => [name, callee] as const));
  return <Diagram label="Graph of calls" boxes={boxes} arrows={arrows} gap={64} />;
}
