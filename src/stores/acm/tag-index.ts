// The Resource Groups Tagging API gives the tags of 100 certificates at a call, where ACM gives those of one.

import { ResourceGroupsTaggingAPI } from "@aws-sdk/client-resource-groups-tagging-api";
import { permissionFor } from "../../permissions/table.ts";
import { type AwsError, clientConfig, explainAws } from "../aws/access.ts";
import type { Tags } from "../certificates/content.ts";
import type { Sleep } from "../store.ts";
import { caller, type Operation } from "../transport/calls.ts";
import type { AcmOptions } from "./definition.ts";

const GET_RESOURCES: Operation = {
  name: "GetResources",
  permission: permissionFor("acm", "tag:GetResources"),
  quota: { calls: 1, seconds: 0.1 },
};

/** By ARN, the tags of each certificate that has this tag. The index can be stale. */
export async function tagsFromIndex(options: AcmOptions, tag: string, sleep?: Sleep): Promise<Map<string, Tags>> {
  const client = new ResourceGroupsTaggingAPI(await clientConfig(options));
  // A caller of its own, so that a network that cannot reach this service is not taken for an outage of ACM.
  const explain = (error: unknown, operation: Operation) => explainAws(error as AwsError, operation);
  const call = caller({ timeoutSeconds: options.timeoutSeconds, explain, sleep });
  const query = { ResourceTypeFilters: ["acm:certificate"], TagFilters: [{ Key: tag }], ResourcesPerPage: 100 };
  const found = new Map<string, Tags>();
  try {
    let PaginationToken: string | undefined;
    do {
      const input = { ...query, PaginationToken };
      const page = await call(GET_RESOURCES, (abortSignal) => client.getResources(input, { abortSignal }));
      for (const { ResourceARN = "", Tags = [] } of page.ResourceTagMappingList ?? []) {
        found.set(ResourceARN, Object.fromEntries(Tags.map(({ Key, Value = "" }) => [Key, Value])));
      }
      PaginationToken = page.PaginationToken;
    } while (PaginationToken);
    return found;
  } finally {
    client.destroy();
  }
}
