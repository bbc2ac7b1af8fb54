// A gRPC client generated from the protos. `npm ci && npm run generate` writes gen/.
// node examples/node/client.js [URL], with the user's token, if any, in $TOKEN.

import { readFileSync } from "node:fs";
import { fromJsonString } from "@bufbuild/protobuf";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { compressionGzip, createGrpcTransport } from "@connectrpc/connect-node";
import { GuideService } from "./gen/beatenpath/v1/guide_service_pb.js";
import { HistorySchema } from "./gen/beatenpath/v1/history_pb.js";
import { NoRouteSchema } from "./gen/beatenpath/v1/obstacle_pb.js";

const city = "rome";
const baseUrl = process.argv[2] ?? "http://127.0.0.1:50051";
const transport = createGrpcTransport({ baseUrl, sendCompression: compressionGzip });
const guide = createClient(GuideService, transport);
const token = process.env.TOKEN;
const options = { timeoutMs: 10_000, headers: token ? { authorization: `Bearer ${token}` } : {} };

async function* inPieces(fixes, size) {
  for (let first = 0; first < fixes.length; first += size) {
    yield { city, history: { fixes: fixes.slice(first, first + size) } };
  }
}

async function walk() {
  const track = readFileSync(new URL("../history.json", import.meta.url), "utf8");
  const { fixes } = fromJsonString(HistorySchema, track);
  const { visits } = (await guide.uploadHistory(inPieces(fixes, 10), options)).match;
  console.log("Seen:", visits.map((visit) => visit.landmarkName).join(", "));

  const request = { city, history: { visits }, budget: { seconds: 3n * 3600n } };
  const { routes, credits } = await guide.recommendRoutes(request, options);
  for (const route of routes) {
    const names = route.stops.map((stop) => stop.landmark.name);
    console.log(`${route.duration.seconds / 60n} min: ${names.join(" > ")}`);
  }
  credits.forEach((credit) => console.log(credit));

  const hurried = { ...request, budget: { seconds: 1800n }, mustVisit: ["vatican-museums"] };
  await guide.recommendRoutes(hurried, options);
}

try {
  await walk();
} catch (cause) {
  const error = ConnectError.from(cause);
  const [noRoute] = error.findDetails(NoRouteSchema);
  if (noRoute) {
    noRoute.obstacles.forEach((obstacle) => console.log("No route:", obstacle.text));
  } else {
    console.error(`${Code[error.code]}: ${error.rawMessage}`);
    process.exitCode = 1;
  }
}
