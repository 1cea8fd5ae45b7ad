import type { ReactNode } from "react";
import { useRead } from "../../api/queries";
import { lazyModule } from "../../app/lazyModule";
import { Card, Empty, Facts } from "../../ui/Card";
import { ToolLinks } from "../../ui/links";
import { Loaded, Loading } from "../../ui/Page";
import type { ToolProps } from "./tool";

const useDrawing = lazyModule(() => import("./GraphDrawing"));

export function Graph({ tool: { name } }: ToolProps): ReactNode {
  const graph = useRead("get_tool_graph", { tool_name: name });
  const drawing = useDrawing();
  return (
    <Loaded query={graph}>
      {({ nodes }) => {
        const own = nodes.find((node) => node.name === name);
        if (!own || own.depends_on.length + own.used_by.length === 0) {
          return (
            <Empty title="It stands alone">When it uses callTool, or another tool calls it, that shows here.</Empty>
          );
        }
        return (
          <Card title="Which tools call which" aside="An arrow leads from the caller" isFlush>
            {drawing ? <drawing.GraphDrawing nodes={nodes} current={name} /> : <Loading />}
            <Facts
              look="strip"
              facts={{ Calls: <ToolLinks names={own.depends_on} />, "Called by": <ToolLinks names={own.used_by} /> }}
            />
          </Card>
        );
      }}
    </Loaded>
  );
}
