import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";
import openapi from "./openapi.json" with { type: "json" };

const actionRoles = Object.values(openapi.paths).flatMap((path) =>
  "post" in path && "x-role" in path.post ? [[path.post.operationId, path.post["x-role"]]] : [],
);

export default defineConfig({
  plugins: [react()],
  define: { ACTION_ROLES: JSON.stringify(Object.fromEntries(actionRoles)) },
  // The server puts a fresh nonce in its place in each response.
  html: { cspNonce: "__NONCE__" },
  build: {
    // The content policy refuses fonts in data: URLs.
    assetsInlineLimit: 0,
    // These have light-dark(), on which the themes rest.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    license: { fileName: "assets/licenses.md" },
  },
});
