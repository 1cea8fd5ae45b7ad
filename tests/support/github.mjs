// A stand-in for GitHub on loopback, at the addresses of GitHub Enterprise. All traffic is held to GitHub's description.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { operationAt, shaped } from "./github-description.mjs";
import { loopbackServer } from "./system.mjs";
import { tarball } from "./tarball.mjs";

const LISTING_LIMIT = 1000;
const INLINE_CONTENT_LIMIT = 1 << 20;
const REPO = "/repos/{owner}/{repo}";

const randomSha = () => randomBytes(20).toString("hex");
const blobSha = (bytes) => createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
const bytesOf = (content) =>
  Buffer.from(typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2));

function failure(status, message, { headers, ...more } = {}) {
  const json = { message, documentation_url: "https://docs.github.com/rest", status: `${status}`, ...more };
  return { status, headers, json };
}
const notFound = () => failure(404, "Not Found");
const emptyRepository = () => failure(409, "Git Repository is empty.");
const invalidPull = (error) => failure(422, "Validation Failed", { errors: [{ resource: "PullRequest", ...error }] });

/** Replies for `github.failNext`. */
export const FAULTS = {
  serverError: () => failure(502, "Server Error"),
  rateLimit: () =>
    failure(403, "API rate limit exceeded for 127.0.0.1.", {
      headers: { "x-ratelimit-remaining": 0, "x-ratelimit-reset": Math.floor(Date.now() / 1000) + 1800 },
    }),
  secondaryRateLimit: () =>
    failure(429, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.", {
      headers: { "retry-after": 120 },
    }),
  lostConnection: () => ({ instead: (response) => response.destroy() }),
  silence: () => ({ instead: () => {} }),
};

class Repository {
  branches = new Map();
  pulls = [];
  /** How many more requests find a new fork still empty. */
  notReadyFor = 0;

  constructor(github, fullName, { pushers = [], defaultBranch = "main", parent, ...options }) {
    const [owner, name] = fullName.split("/");
    Object.assign(
      this,
      { github, fullName, owner, name, defaultBranch, parent, pushers: [owner, ...pushers] },
      options,
    );
    /** A fork shares its parent's objects. */
    this.commits = parent?.commits ?? new Map();
    /** For ARCHITECT_MARKETPLACES. */
    this.url = `${github.url}/${fullName}`;
    /** What actions call it. */
    this.marketplace = `${github.host}/${fullName}`;
  }

  shaOf(ref = "HEAD") {
    const branch = ref === "HEAD" ? this.defaultBranch : ref.replace(/^(refs\/)?heads\//, "");
    return this.branches.get(branch) ?? (this.commits.has(ref) ? ref : undefined);
  }

  files(ref) {
    return this.commits.get(this.shaOf(ref))?.files;
  }

  /** A file's JSON, if it is there. */
  read(path, ref) {
    const bytes = this.files(ref).get(path);
    return bytes && JSON.parse(bytes);
  }

  /** `changes` maps each path to text, bytes, a value to write as JSON, or null to remove it. */
  commit(changes, branch = this.defaultBranch) {
    const files = new Map(this.files(branch));
    for (const [path, content] of Object.entries(changes)) {
      if (content === null) files.delete(path);
      else files.set(path, bytesOf(content));
    }
    const sha = randomSha();
    this.commits.set(sha, { files, changes, parent: this.branches.get(branch) });
    this.branches.set(branch, sha);
    return sha;
  }

  /** The commits of `sha` that the default branch lacks, oldest first. */
  commitsAhead(sha) {
    const history = (from) => (from ? [...history(this.commits.get(from).parent), from] : []);
    const merged = new Set(history(this.shaOf()));
    return history(sha).filter((each) => !merged.has(each));
  }

  /** A maintainer squashes and merges a pull request, by default the newest. */
  merge(pull = this.pulls.at(-1)) {
    assert.equal(pull.state, "open");
    const ahead = this.commitsAhead(pull.from.shaOf(pull.branch)).map((sha) => this.commits.get(sha));
    const changes = Object.assign({}, ...ahead.map((commit) => commit.changes));
    const before = this.commits.get(ahead[0].parent).files;
    for (const path of Object.keys(changes)) assert.deepEqual(this.files().get(path), before.get(path), "a conflict");
    this.commit(changes, pull.base);
    pull.state = "closed";
  }

  mayPush(user) {
    return this.pushers.includes(user?.login);
  }

  summary(user) {
    const { name, fullName, owner, defaultBranch, url, parent } = this;
    return {
      name,
      full_name: fullName,
      owner: { login: owner },
      private: Boolean(this.isPrivate),
      fork: Boolean(parent),
      html_url: url,
      default_branch: defaultBranch,
      ...(user && { permissions: { admin: user.login === owner, push: this.mayPush(user), pull: true } }),
    };
  }

  describe(user) {
    return shaped("full-repository", { ...this.summary(user), ...(this.parent && { parent: this.parent.summary() }) });
  }

  describeRef(branch) {
    return shaped("git-ref", { ref: `refs/heads/${branch}`, object: { type: "commit", sha: this.shaOf(branch) } });
  }

  describeFile(path, bytes) {
    const url = `${this.github.url}/api/v3/repos/${this.fullName}/contents/${encodeURI(path)}`;
    const html = `${this.url}/blob/${this.defaultBranch}/${encodeURI(path)}`;
    const links = { url, html_url: html, git_url: url, download_url: html, _links: { self: url, git: url, html } };
    return { type: "file", name: path.split("/").at(-1), path, sha: blobSha(bytes), size: bytes.length, ...links };
  }
}

function getContents({ repository, path, query }) {
  const files = repository.files(query.get("ref") ?? undefined);
  const bytes = files?.get(path);
  if (bytes) {
    const content = bytes.toString("base64").replaceAll(/.{1,60}/g, "$&\n");
    const inline =
      bytes.length > INLINE_CONTENT_LIMIT ? { encoding: "none", content: "" } : { encoding: "base64", content };
    return { json: { ...repository.describeFile(path, bytes), ...inline } };
  }
  const inside = [...(files ?? [])].filter(([each]) => each.replace(/\/[^/]*$/, "") === path);
  if (inside.length === 0) return notFound();
  return { json: inside.slice(0, LISTING_LIMIT).map((file) => repository.describeFile(...file)) };
}

/** Writes `bytes`, or removes the file if they are null. */
function changeContents({ repository, user, path, body }, bytes) {
  if (!repository.mayPush(user)) return notFound();
  const branch = body.branch ?? repository.defaultBranch;
  if (!repository.branches.has(branch) && repository.branches.size > 0)
    return failure(404, `Branch ${branch} not found`);
  const old = repository.files(branch)?.get(path);
  if (!old && !bytes) return notFound();
  if (old && !body.sha) return failure(422, 'Invalid request.\n\n"sha" wasn\'t supplied.');
  if (old && body.sha !== blobSha(old)) return failure(409, `${path} does not match ${body.sha}`);
  if (repository.isProtected && branch === repository.defaultBranch) {
    return failure(409, "Repository rule violations found\n\nChanges must be made through a pull request.\n\n");
  }
  const sha = repository.commit({ [path]: bytes }, branch);
  const commit = { sha, message: body.message, html_url: `${repository.url}/commit/${sha}` };
  return { status: old ? 200 : 201, json: { content: bytes && repository.describeFile(path, bytes), commit } };
}

function createFork({ github, repository, user }) {
  if (repository.forbidsForks) return failure(403, "The repository exists, but forking is disabled.");
  let fork = github.forkOf(repository, user);
  if (!fork) {
    const wanted = `${user.login}/${repository.name}`;
    const { defaultBranch } = repository;
    const fullName = github.repositories.has(wanted) ? `${wanted}-1` : wanted;
    fork = github.addRepository(fullName, { parent: repository, defaultBranch, files: null });
    Object.assign(fork, { branches: new Map(repository.branches), notReadyFor: github.forksNotReadyFor });
  }
  return { status: 202, json: fork.describe(user) };
}

function createRef({ repository, user, body }) {
  if (!repository.mayPush(user)) return notFound();
  const branch = body.ref.match(/^refs\/heads\/([\w./-]+)$/)?.[1];
  if (!branch || /\.\.|\/\/|[./]$/.test(branch)) return failure(422, `${body.ref} is not a valid ref name.`);
  if (repository.branches.has(branch)) return failure(422, "Reference already exists");
  if (!repository.commits.has(body.sha)) return failure(422, "Object does not exist");
  repository.branches.set(branch, body.sha);
  return { status: 201, json: repository.describeRef(branch) };
}

function createPull({ github, repository, user, body }) {
  const [branch, login = repository.owner] = body.head.split(":").toReversed();
  const from = login === repository.owner ? repository : github.forkOf(repository, { login });
  if (!from?.branches.has(branch)) return invalidPull({ field: "head", code: "invalid" });
  if (!repository.branches.has(body.base)) return invalidPull({ field: "base", code: "invalid" });
  if (!body.title) return invalidPull({ field: "title", code: "missing_field" });
  if (repository.pulls.some((pull) => pull.state === "open" && pull.from === from && pull.branch === branch)) {
    return invalidPull({ code: "custom", message: `A pull request already exists for ${login}:${branch}.` });
  }
  if (repository.commitsAhead(from.shaOf(branch)).length === 0) {
    return invalidPull({ code: "custom", message: `No commits between ${body.base} and ${body.head}` });
  }
  const number = repository.pulls.length + 1;
  const url = `${repository.url}/pull/${number}`;
  repository.pulls.push({ ...body, number, url, from, branch, author: user.login, state: "open" });
  const side = (repo, ref) => ({ label: `${repo.owner}:${ref}`, ref, sha: repo.shaOf(ref), repo: repo.summary() });
  const sides = { head: side(from, branch), base: side(repository, body.base) };
  const fields = { number, html_url: url, state: "open", title: body.title, user: { login: user.login }, ...sides };
  return { status: 201, json: shaped("pull-request", fields) };
}

const HANDLERS = {
  "GET /user": ({ user }) =>
    user
      ? { json: shaped("public-user", { login: user.login, id: user.id }) }
      : failure(401, "Requires authentication"),
  [`GET ${REPO}`]: ({ repository, user }) => ({ json: repository.describe(user) }),
  [`GET ${REPO}/commits/{ref}`]: ({ repository, ref, headers }) => {
    if (repository.branches.size === 0) return emptyRepository();
    const sha = repository.shaOf(ref);
    if (!sha) return failure(422, `No commit found for SHA: ${ref}`);
    if (!headers.accept?.includes("application/vnd.github.sha")) return { json: shaped("commit", { sha }) };
    return { text: sha, headers: { etag: `"${sha}"`, "content-type": "application/vnd.github.sha; charset=utf-8" } };
  },
  [`GET ${REPO}/tarball/{ref}`]: ({ github, repository, ref }) => {
    if (!repository.shaOf(ref)) return notFound();
    return { status: 302, headers: { location: github.offerDownload(repository, repository.shaOf(ref)) } };
  },
  [`GET ${REPO}/git/ref/{ref}`]: ({ repository, ref }) => {
    if (repository.branches.size === 0) return emptyRepository();
    const branch = ref.match(/^heads\/(.+)/)?.[1];
    return repository.branches.has(branch) ? { json: repository.describeRef(branch) } : notFound();
  },
  [`GET ${REPO}/git/trees/{tree_sha}`]: ({ github, repository, tree_sha: ref, query }) => {
    if (!repository.files(ref)) return notFound();
    const files = [...repository.files(ref)].filter(([path]) => query.has("recursive") || !path.includes("/"));
    const blob = ([path, bytes]) => ({ path, mode: "100644", type: "blob", sha: blobSha(bytes), size: bytes.length });
    const tree = files.slice(0, github.treeLimit).map(blob);
    return { json: { sha: repository.shaOf(ref), tree, truncated: tree.length < files.length } };
  },
  [`GET ${REPO}/contents/{path}`]: getContents,
  [`PUT ${REPO}/contents/{path}`]: (call) => changeContents(call, Buffer.from(call.body.content, "base64")),
  [`DELETE ${REPO}/contents/{path}`]: (call) => changeContents(call, null),
  [`POST ${REPO}/forks`]: createFork,
  [`POST ${REPO}/git/refs`]: createRef,
  [`POST ${REPO}/pulls`]: createPull,
};
const ROUTES = Object.entries(HANDLERS).map(([route, handle]) => ({ ...operationAt(route), handle }));

class GitHub {
  repositories = new Map();
  /** Each call of the API: `{line, status, login, headers, body}`, where `line` is like "GET /user". */
  calls = [];
  /** Whatever broke GitHub's description. A test should end with none. */
  violations = [];
  /** GitHub's is 100,000 entries or 7 MB. */
  treeLimit = 2000;
  /** A new fork is empty for this many requests, so that no test depends on the clock. */
  forksNotReadyFor = 1;
  #users = new Map();
  #faults = [];
  #archives = new Map();

  /** `hostname` may be localhost, to have a second host on loopback. */
  static async start(owner, hostname) {
    const github = new GitHub();
    const api = await loopbackServer(owner, (request, response) => void github.#serve(request, response));
    /** The other origin, from which tarballs come. */
    github.downloads = await loopbackServer(owner, (request, response) => {
      const archive = github.#archives.get(request.url);
      if (archive)
        response.writeHead(200, { "content-type": "application/x-gzip" }).end(github.alterArchive(archive()));
      else response.writeHead(404).end();
    });
    const host = `${hostname}:${api.port}`;
    return Object.assign(github, { host, url: `http://${host}`, secretName: `GITHUB_TOKEN/${hostname}` });
  }

  /** Replace it to damage downloads. */
  alterArchive = (bytes) => bytes;

  /** Gives `{login, id, token}`. With `readOnly`, the token cannot write even where its user may. */
  addUser(login, { readOnly = false } = {}) {
    const user = { login, id: 1000 + this.#users.size, token: `ghp_${randomBytes(18).toString("hex")}`, readOnly };
    this.#users.set(user.token, user);
    return user;
  }

  /**
   * Options: `pushers` (logins beside the owner), `defaultBranch`, `isProtected`, `isPrivate`, `forbidsForks`, and
   * `files` for the first commit, or null for none.
   */
  addRepository(fullName, { files = {}, ...options } = {}) {
    const repository = new Repository(this, fullName, options);
    if (files) repository.commit({ "README.md": "# Tools\n", ...files });
    this.repositories.set(fullName, repository);
    return repository;
  }

  forkOf(repository, { login }) {
    return [...this.repositories.values()].find((each) => each.parent === repository && each.owner === login);
  }

  /** Answers the next calls whose line matches with one of FAULTS. With `afterActing`, the call still takes effect. */
  failNext(pattern, fault, { times = 1, afterActing = false } = {}) {
    this.#faults.push({ pattern, fault, times, afterActing });
  }

  recover() {
    this.#faults = [];
    this.alterArchive = (bytes) => bytes;
  }

  /** The calls that are made while `work` runs. */
  async callsDuring(work) {
    const start = this.calls.length;
    await work();
    return this.calls.slice(start);
  }

  offerDownload(repository, sha) {
    const path = `/${repository.fullName}/legacy.tar.gz/${sha}?token=${randomSha()}`;
    const root = `${repository.owner}-${repository.name}-${sha.slice(0, 7)}`;
    this.#archives.set(path, () => tarball(root, sha, repository.files(sha)));
    return `${this.downloads.url}${path}`;
  }

  #serve(request, response) {
    const path = decodeURIComponent(request.url.replace(/\?.*/, "")).replace(/^\/api\/v3(?=\/)/, "");
    const call = { line: `${request.method} ${path}`, headers: request.headers };
    this.calls.push(call);
    let reply;
    try {
      assert.ok(request.url.startsWith("/api/v3/"), "The API is under /api/v3");
      assert.ok(request.headers["user-agent"], "GitHub needs a User-Agent");
      const route = ROUTES.find((each) => each.match(request.method, path));
      assert.ok(route, "The stand-in has no such route");
      call.body = request.body.length > 0 ? JSON.parse(request.body) : undefined;
      route.checkRequest(request.query, call.body);

      const injected = this.#faults.find(({ pattern, times }) => times > 0 && pattern.test(call.line));
      if (!injected || injected.afterActing) reply = this.#act(route, route.match(request.method, path), request, call);
      if (injected) [reply, injected.times] = [injected.fault(), injected.times - 1];
      if (reply.instead) return reply.instead(response);
      route.checkReply(reply.status ?? 200, reply.json);
    } catch (error) {
      this.violations.push(`${call.line}: ${error.message}`);
      reply = failure(400, error.message);
    }
    call.status = send(request, response, reply);
  }

  #act(route, parameters, { method, headers, query }, call) {
    const user = this.#users.get(headers.authorization?.match(/^(?:bearer|token) (.+)/i)?.[1]);
    call.login = user?.login;
    if (headers.authorization && !user) return failure(401, "Bad credentials");
    if (method !== "GET" && !user) return failure(401, "Requires authentication");
    const repository = this.repositories.get(`${parameters.owner}/${parameters.repo}`);
    if (parameters.repo && (!repository || (repository.isPrivate && !repository.mayPush(user)))) return notFound();
    if (method !== "GET" && user.readOnly) return failure(403, "Resource not accessible by personal access token");
    if (repository?.notReadyFor > 0 && /\/(git|contents|commits)\//.test(call.line)) {
      repository.notReadyFor--;
      return call.line.includes("/contents/") ? failure(404, "This repository is empty.") : emptyRepository();
    }
    return route.handle({ ...parameters, github: this, repository, user, headers, query, body: call.body });
  }
}

/** Gives the status that was sent. */
function send(request, response, { status = 200, json, text = JSON.stringify(json), headers: own }) {
  const headers = { "x-ratelimit-limit": 5000, "x-ratelimit-remaining": 4999 };
  if (json) headers["content-type"] = "application/json; charset=utf-8";
  if (request.method === "GET" && status === 200) headers.etag = `W/"${blobSha(Buffer.from(text))}"`;
  Object.assign(headers, own);
  const isUnchanged = headers.etag && request.headers["if-none-match"] === headers.etag;
  response.writeHead(isUnchanged ? 304 : status, headers).end(isUnchanged ? undefined : text);
  return response.statusCode;
}

/**
 * Starts a GitHub that stops with `owner`. Put a repository's `url` in ARCHITECT_MARKETPLACES, and a user's `token` in
 * the secret `github.secretName`.
 */
export function startGitHub(owner, { hostname = "127.0.0.1" } = {}) {
  return GitHub.start(owner, hostname);
}
