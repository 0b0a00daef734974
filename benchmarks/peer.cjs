// Hands each line of an `idkit simulate` file to iam-simulate, and prints its verdict in idkit's words.
const { readFileSync } = require("node:fs");
const { runSimulation } = require("@cloud-copilot/iam-simulate");

const WORDS = { Allowed: "allowed", ExplicitlyDenied: "explicit-deny", ImplicitlyDenied: "implicit-deny" };
const named = (documents) => documents.map((policy, number) => ({ name: `p${number}`, policy }));
const levels = (lists) => (lists ?? []).map((list, number) => ({ orgIdentifier: `ou-${number}`, policies: named(list) }));

async function verdict(line) {
  const simulation = {
    request: {
      principal: line.principal,
      action: line.action,
      resource: { resource: line.resource, accountId: line.resource_account },
      contextVariables: line.context,
    },
    identityPolicies: named(line.identity_policies ?? []),
    resourcePolicy: line.resource_policy ?? undefined,
    permissionBoundaryPolicies: line.boundary ? named([line.boundary]) : undefined,
    sessionPolicy: line.session_policy ?? undefined,
    serviceControlPolicies: levels(line.scps),
    resourceControlPolicies: levels(line.rcps),
  };
  try {
    const answer = await runSimulation(simulation, {});
    return answer.resultType === "error" ? `refused\t${answer.errors.message}` : WORDS[answer.overallResult];
  } catch (error) {
    return `refused\t${JSON.stringify(error.message)}`;
  }
}

async function main(file) {
  const verdicts = [];
  for (const line of readFileSync(file, "utf8").split("\n")) {
    if (line) verdicts.push(await verdict(JSON.parse(line)));
  }
  console.log(verdicts.join("\n"));
}

main(process.argv[2]);
