//! One run, from the fork to its exit.

use architect_wire::Kind;
use deno_core::v8;
use tokio::runtime::Runtime;

use crate::engine::{Engine, Entry, compile};
use crate::{channel, probe};

const REHEARSAL: &str =
    "(function (runtime) { return async function (params) { return { sum: params.a + 1, text: `${params.b}` }; }; })";

const PARENT_REHEARSALS: usize = 30;

/// In the parent: has the engine compile what most runs use, so that they inherit it.
pub fn warm_up(engine: &mut Engine, executor: &Runtime) {
    engine.call(Entry::WarmUp, |_| Some(Vec::new()));
    settle(engine, executor);
    engine.collect_garbage();
    // After a collection, the first allocations sweep whole pages and the first calls fill the engine's caches.
    // Each run would otherwise do both again.
    for padding in 1..=PARENT_REHEARSALS {
        rehearse(engine, &" ".repeat(padding));
    }
}

/// Runs a fixed tool whose result goes nowhere. `padding` keeps the engine from reusing an earlier compilation.
fn rehearse(engine: &mut Engine, padding: &str) {
    engine.call(Entry::Start, |scope| {
        let script = v8::String::new(scope, &[REHEARSAL, padding].concat())?;
        let params = v8::String::new(scope, r#"{"a":1,"b":"c"}"#)?;
        Some(vec![compile(scope, "tool.js", script, &[])?.run(scope)?, params.into()])
    });
}

pub fn serve_one(engine: &mut Engine, executor: &Runtime) -> ! {
    // Most of a short run is page faults. A process that is still waiting for its tool can take them now.
    if !channel::has_frame() {
        rehearse(engine, "");
    }
    channel::open();
    engine.call(Entry::Start, read_job);
    loop {
        settle(engine, executor);
        engine.call(Entry::Step, |_| Some(Vec::new()));
    }
}

/// Finishes the work that Deno's crates and the engine do by themselves. Timers and the runner are JavaScript's.
fn settle(engine: &mut Engine, executor: &Runtime) {
    loop {
        if let Err(error) = executor.block_on(engine.runtime.run_event_loop(Default::default())) {
            engine.call(Entry::Fail, |scope| Some(vec![v8::String::new(scope, &error.to_string())?.into()]));
        }
        if !engine.run_engine_task() {
            return;
        }
    }
}

/// The arguments for `start`: the tool, its params and its packages.
fn read_job<'s>(scope: &mut v8::PinScope<'s, '_>) -> Option<Vec<v8::Local<'s, v8::Value>>> {
    let (mut tool, mut packages) = (None, None);
    loop {
        let header = channel::read_header();
        let text = channel::read_string(scope, header.text_length);
        let bytes = channel::read_vec(header.bytes_length);
        match header.kind {
            Kind::Bundle => packages = Some(compile(scope, "packages.js", text, &bytes)?),
            Kind::Script => tool = Some(compile(scope, "tool.js", text, &[])?.run(scope)?),
            Kind::Start => {
                let packages = packages.map_or(Some(v8::undefined(scope).into()), |script| script.run(scope))?;
                return Some(vec![tool?, text.into(), packages]);
            }
            Kind::Precompile => {
                channel::send(Kind::Done, 0, b"null", &precompile(scope, packages?).unwrap_or_default())
            }
            Kind::Probe => {
                channel::send(Kind::Done, 0, probe::attempt_escapes(header.id as i32).to_string().as_bytes(), &[])
            }
            _ => channel::exit(),
        }
    }
}

/// Loads the packages first, since V8 compiles a function only when it is called.
#[cfg(feature = "v8")]
fn precompile<'s>(scope: &mut v8::PinScope<'s, '_>, packages: v8::Local<'s, v8::Script>) -> Option<Vec<u8>> {
    let bundle = packages.run(scope)?;
    crate::engine::call_entry(scope, Entry::Preload, &[bundle])?;
    Some(packages.get_unbound_script(scope).create_code_cache()?.to_vec())
}

#[cfg(not(feature = "v8"))]
fn precompile<'s>(_: &mut v8::PinScope<'s, '_>, _: v8::Local<'s, v8::Script>) -> Option<Vec<u8>> {
    None
}
