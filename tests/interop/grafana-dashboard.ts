// The source of grafana/dashboards/slimguard.json, which running this file writes. The builders are
// generated from Grafana's schemas, so the type checker holds each panel and option to them.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as board from "@grafana/grafana-foundation-sdk/dashboard";
import { DataqueryBuilder } from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

export const grafanaFolder = join(import.meta.dirname, "../../grafana");
export const dashboardFile = join(grafanaFolder, "dashboards/slimguard.json");

interface Content {
  title: string;
  description: string;
  unit: string;
  /** Expressions, by their legends. */
  queries: Record<string, string>;
}

const datasource = { type: "prometheus", uid: "${datasource}" };
const chosen = 'server=~"$server"';
const failed = 'outcome!~"ok|input_required|cancelled"';

const select = (name: string, filters: string[]): string =>
  `slimguard_${name}${filters.length > 0 ? `{${filters.join(",")}}` : ""}`;
const rate = (name: string, ...filters: string[]): string =>
  `rate(${select(name, filters)}[$__rate_interval])`;
const inRange = (name: string, ...filters: string[]): string =>
  `increase(${select(name, filters)}[$__range])`;
const perMinute = (by: string, name: string, ...filters: string[]): string =>
  `60 * sum by (${by}) (${rate(name, ...filters)})`;
const percentiles = (name: string, ...filters: string[]): Record<string, string> =>
  Object.fromEntries(
    [50, 95, 99].map((percent) => [
      `p${percent}`,
      `histogram_quantile(${percent / 100}, sum by (le) (${rate(`${name}_bucket`, ...filters)}))`,
    ]),
  );
const saved = (tokens: (stage: string) => string): string =>
  `${tokens('stage="upstream"')} - ${tokens('stage="delivered"')}`;

function targets({ queries }: Content): DataqueryBuilder[] {
  return Object.entries(queries).map(([legend, expression], index) =>
    new DataqueryBuilder()
      .refId(String.fromCodePoint(65 + index))
      .expr(expression)
      .legendFormat(legend),
  );
}

function figure(content: Content): stat.PanelBuilder {
  return new stat.PanelBuilder()
    .title(content.title)
    .description(content.description)
    .unit(content.unit)
    .datasource(datasource)
    .targets(targets(content).map((target) => target.instant()))
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]))
    .colorMode(common.BigValueColorMode.None)
    .graphMode(common.BigValueGraphMode.None)
    .decimals(0)
    .span(6)
    .height(4);
}

function graph(content: Content): timeseries.PanelBuilder {
  const legend = new common.VizLegendOptionsBuilder()
    .showLegend(true)
    .displayMode(common.LegendDisplayMode.List)
    .placement(common.LegendPlacement.Bottom);
  return new timeseries.PanelBuilder()
    .title(content.title)
    .description(content.description)
    .unit(content.unit)
    .datasource(datasource)
    .targets(targets(content))
    .legend(legend)
    .fillOpacity(10)
    .span(8)
    .height(8);
}

const figures: Content[] = [
  {
    title: "Calls",
    description: "Tool calls in the chosen time.",
    unit: "short",
    queries: { calls: `sum(${inRange("tool_calls_total", chosen)})` },
  },
  {
    title: "Errors and refusals",
    description: "The share of those calls that ended in an error or were refused.",
    unit: "percentunit",
    queries: {
      share: `(sum(${inRange("tool_calls_total", chosen, failed)}) or vector(0)) / sum(${inRange("tool_calls_total", chosen)})`,
    },
  },
  {
    title: "Restarts",
    description: "Servers started again after a crash, in the chosen time.",
    unit: "short",
    queries: { restarts: `sum(${inRange("upstream_restarts_total", chosen)})` },
  },
  {
    title: "Net tokens saved",
    description: "Estimated, for all servers, less what find_tool and read_result cost.",
    unit: "short",
    queries: { saved: saved((stage) => `sum(${inRange("tokens_total", stage)})`) },
  },
];

const rows: Record<string, Content[]> = {
  Calls: [
    {
      title: "Rate",
      description: "Calls a minute. find_tool and read_result count under the server slimguard.",
      unit: "cpm",
      queries: { "{{server}}": perMinute("server", "tool_calls_total", chosen) },
    },
    {
      title: "Errors and refusals",
      description: "Calls a minute that ended in an error or were refused, by outcome.",
      unit: "cpm",
      queries: { "{{outcome}}": perMinute("outcome", "tool_calls_total", chosen, failed) },
    },
    {
      title: "Latency",
      description: "From a call's arrival to its reply, with the server's own time.",
      unit: "s",
      queries: percentiles("tool_call_duration_seconds", chosen),
    },
  ],
  Guards: [
    {
      title: "Rate limit hits",
      description: "Calls a minute that a rate or in-flight limit refused, for the tools with any.",
      unit: "cpm",
      queries: {
        "{{server}}/{{tool}}": `${perMinute("server, tool", "rate_limited_total", chosen)} > 0`,
      },
    },
    {
      title: "Guard findings",
      description: "Calls and results a minute that a guard objected to, for all servers.",
      unit: "cpm",
      queries: { "{{guard}}": perMinute("guard", "guard_findings_total") },
    },
    {
      title: "Overhead",
      description: "The part of a call's time that slimguard itself takes, for all servers.",
      unit: "s",
      queries: percentiles("overhead_seconds"),
    },
  ],
  Servers: [
    {
      title: "Running",
      description: "1 while any proxy has the server ready. A lazy one starts at its first call.",
      unit: "none",
      queries: { "{{server}}": `max by (server) (${select("upstream_up", [chosen])})` },
    },
    {
      title: "Restarts",
      description: "Starts after a crash, a minute.",
      unit: "cpm",
      queries: { "{{server}}": perMinute("server", "upstream_restarts_total", chosen) },
    },
    {
      title: "Slowest tools",
      description: "The 95th percentile of latency, for the five slowest tools at each moment.",
      unit: "s",
      queries: {
        "{{server}}/{{tool}}": `topk(5, histogram_quantile(0.95, sum by (server, tool, le) (${rate("tool_duration_seconds_bucket", chosen)})) > 0)`,
      },
    },
  ],
  "Tokens and the store": [
    {
      title: "Net tokens saved",
      description:
        "Estimated, a minute, for all servers. find_tool is charged to catalog and read_result to result.",
      unit: "cpm",
      queries: { "{{kind}}": saved((stage) => perMinute("kind", "tokens_total", stage)) },
    },
    {
      title: "Tokens saved on replies",
      description:
        "Estimated, a minute. The server slimguard is below zero by the cost of find_tool and read_result.",
      unit: "cpm",
      queries: {
        "{{server}}": saved((stage) => perMinute("server", "tool_tokens_total", chosen, stage)),
      },
    },
    {
      title: "Store",
      description: "The size on disk of the store of big results.",
      unit: "decbytes",
      queries: { size: "slimguard_store_bytes" },
    },
  ],
};

export function buildDashboard(): board.Dashboard {
  const servers = new board.QueryVariableBuilder("server")
    .label("Server")
    .datasource(datasource)
    .query("label_values(slimguard_tool_calls_total, server)")
    .refresh(board.VariableRefresh.OnTimeRangeChanged)
    .multi(true)
    .includeAll(true)
    .allValue(".*")
    .current({ text: "All", value: "$__all" });
  const dashboard = new board.DashboardBuilder("slimguard")
    .uid("slimguard")
    .description("Calls, guards, servers and token savings of every slimguard process.")
    .tags(["mcp"])
    .time({ from: "now-6h", to: "now" })
    .refresh("30s")
    .tooltip(board.DashboardCursorSync.Crosshair)
    .withVariable(
      new board.DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"),
    )
    .withVariable(servers);
  let id = 0;
  for (const content of figures) dashboard.withPanel(figure(content).id(++id));
  for (const [title, contents] of Object.entries(rows)) {
    dashboard.withRow(new board.RowBuilder(title).id(++id));
    for (const content of contents) dashboard.withPanel(graph(content).id(++id));
  }
  return dashboard.build();
}

export function dashboardText(): string {
  return `${JSON.stringify(buildDashboard(), null, 2)}\n`;
}

if (import.meta.main) writeFileSync(dashboardFile, dashboardText());
