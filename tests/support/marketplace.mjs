// Installations that use a stand-in GitHub's repositories as their marketplaces.
import assert from "node:assert/strict";
import { App } from "./app.mjs";
import { startGitHub } from "./github.mjs";

/** A GitHub that lives as long as the test `t`, which fails if any traffic broke GitHub's description. */
export async function gitHubFor(t, options) {
  const github = await startGitHub({ onStop: (cleanup) => t.after(cleanup) }, options);
  t.after(() => assert.deepEqual(github.violations, []));
  return github;
}

/** An agent's `share` actions, and a person's answers to them. */
export function withSharing(app) {
  return Object.assign(app, {
    share: (action, args) => app.agent.act("share", action, args),
    refuse: (action, args) => app.agent.refusal("share", action, args),
    browse: (args) => app.share("marketplace_browse", args),
    browseIds: async (args) => (await app.browse(args)).entries.map(({ id }) => id),

    /** The agent asks, and a person approves. Gives what the person is told. */
    async askAndApprove(action, args) {
      const { id, status } = await app.share(action, args);
      assert.equal(status, "pending");
      const answer = await app.human("answer_request", { id, approve: true });
      assert.equal(answer.status, "done");
      return answer;
    },

    publish: (name, more) => app.askAndApprove("marketplace_publish", { name, author: "tester", ...more }),

    /** An admin's call, which must fail. Gives the error. */
    async humanFailure(action, args) {
      await app.human("list_marketplace_peers");
      const { status, body } = await app.post(await app.adminToken, action, args);
      assert.notEqual(status, 200, `${action} should have failed, but gave ${JSON.stringify(body)}`);
      return body.error;
    },
  });
}

/** An installation that lives as long as the test `t`. It holds the token of `user` for the first repository's host. */
export async function installationFor(t, repositories, user) {
  const app = await App.start({ ARCHITECT_MARKETPLACES: repositories.map(({ url }) => url).join(",") || "none" });
  t.after(() => app.stop());
  if (user) await app.human("set_secret", { name: repositories[0].github.secretName, value: user.token });
  return withSharing(app);
}

export const writesAmong = (calls) => calls.map(({ line }) => line).filter((line) => !line.startsWith("GET "));
