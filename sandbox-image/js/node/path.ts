import path = require("path-browserify");

const { format } = path;

// Node adds the dot that an extension lacks.
path.format = (parts) => format(parts?.ext && !parts.ext.startsWith(".") ? { ...parts, ext: `.${parts.ext}` } : parts);
Object.assign(path, { toNamespacedPath: (name: string): string => name });

export = path;
