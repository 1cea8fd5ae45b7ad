// Conversions between Node and web streams, which readable-stream leaves out.
import Stream = require("readable-stream/lib/stream.js");

type Pair = { readable: ReadableStream; writable: WritableStream };

/** The methods of a Node stream that reads from `readable` and writes to `writable`. */
function methodsOver({ readable, writable }: Partial<Pair>): Stream.Options {
  const reader = readable?.getReader();
  const writer = writable?.getWriter();
  return {
    read(this: Stream.Readable): void {
      reader
        ?.read()
        .then(({ done, value }) => this.push(done ? null : value))
        .catch((error) => this.destroy(error));
    },
    write(chunk, _encoding, done): void {
      writer?.write(chunk).then(() => done(), done);
    },
    final(done): void {
      writer?.close().then(() => done(), done);
    },
    destroy(error, done): void {
      void Promise.allSettled([reader?.cancel(error), writer?.abort(error)]).then(() => done(error));
    },
  };
}

export function readableFromWeb(readable: ReadableStream, options?: Stream.Options): Stream.Readable {
  return new Stream.Readable({ ...options, ...methodsOver({ readable }) });
}

export function writableFromWeb(writable: WritableStream, options?: Stream.Options): Stream.Writable {
  return new Stream.Writable({ ...options, ...methodsOver({ writable }) });
}

export function duplexFromWeb(pair: Pair, options?: Stream.Options): Stream.Duplex {
  return new Stream.Duplex({ ...options, ...methodsOver(pair) });
}

export function readableToWeb(source: Stream.Readable): ReadableStream {
  let isOpen = true;
  const web: UnderlyingDefaultSource = {
    start(controller): void {
      source.pause().on("data", (chunk: unknown) => {
        if (!isOpen) return;
        controller.enqueue(chunk instanceof Uint8Array && !source.readableObjectMode ? new Uint8Array(chunk) : chunk);
        if (controller.desiredSize! <= 0) source.pause();
      });
      Stream.finished(source, { writable: false }, (error) => {
        if (!isOpen) return;
        isOpen = false;
        if (error) controller.error(error);
        else controller.close();
      });
    },
    pull: () => void source.resume(),
    cancel(reason): void {
      isOpen = false;
      source.destroy(reason);
    },
  };
  return new ReadableStream(web);
}

export function writableToWeb(sink: Stream.Writable): WritableStream {
  const completion = (start: (done: Stream.Done) => void): Promise<void> =>
    new Promise((resolve, reject) => start((error) => (error ? reject(error) : resolve())));
  return new WritableStream({
    start: (controller) => void Stream.finished(sink, { readable: false }, (error) => error && controller.error(error)),
    write: (chunk) => completion((done) => sink.write(chunk, done)),
    close: () => completion((done) => sink.end(done)),
    abort: (reason) => void sink.destroy(reason),
  });
}

export function duplexToWeb(duplex: Stream.Duplex): Pair {
  return { readable: readableToWeb(duplex), writable: writableToWeb(duplex) };
}
