//! The JavaScript runtime, with the Web APIs and `js/main.ts` loaded.

use std::sync::Arc;

use deno_core::v8::script_compiler::{self, CompileOptions, NoCacheReason, Source};
use deno_core::{Extension, ExtensionFileSource, JsRuntime, RuntimeOptions, op2, v8};

use crate::{Result, channel, digest, sqlite};

include!(concat!(env!("OUT_DIR"), "/sources.rs"));

pub const NAME: &str = if cfg!(feature = "quickjs") { "QuickJS" } else { "V8" };

#[op2]
#[string]
fn op_node_module_source(#[string] name: &str) -> Option<String> {
    NODE_MODULES.iter().find(|(listed, _)| *listed == name).map(|(_, source)| (*source).to_owned())
}

/// Straight from the kernel: every generator in this process was copied from the parent.
#[op2(fast)]
fn op_random_bytes(#[buffer] buffer: &mut [u8]) {
    rustix::rand::getrandom(buffer, rustix::rand::GetRandomFlags::empty()).expect("the kernel has randomness");
}

deno_core::extension!(
    architect,
    ops = [
        op_node_module_source,
        op_random_bytes,
        channel::op_send,
        channel::op_has_frame,
        channel::op_receive,
        channel::op_receive_bytes,
        digest::op_digest_new,
        digest::op_digest_update,
        digest::op_digest_output,
        digest::op_digest_copy,
        sqlite::op_sqlite_open,
        sqlite::op_sqlite_exec,
        sqlite::op_sqlite_query,
    ]
);

/// The functions that `js/main.ts` hands to Rust, in its order.
#[derive(Debug, Clone, Copy)]
pub enum Entry {
    WarmUp,
    Start,
    Step,
    Fail,
    #[cfg(feature = "v8")]
    Preload,
}

struct Entries(v8::Global<v8::Value>);

pub struct Engine {
    pub runtime: JsRuntime,
    #[cfg(feature = "v8")]
    platform: v8::SharedRef<v8::Platform>,
}

fn extensions() -> Vec<Extension> {
    let blobs = Arc::new(deno_web::BlobStore::default());
    let web = deno_web::deno_web::init(blobs, None, false, deno_web::InMemoryBroadcastChannel::default());
    let mut extensions = vec![deno_webidl::deno_webidl::init(), web, deno_crypto::deno_crypto::init(None)];
    // As they come, these name files on the machine that built them.
    for extension in &mut extensions {
        extension.lazy_loaded_js_files = Default::default();
        extension.lazy_loaded_esm_files = Default::default();
    }
    extensions.push(Extension { lazy_loaded_js_files: DENO_SCRIPTS.into(), ..architect::init() });
    extensions
}

impl Engine {
    pub fn new(memory_bytes: usize) -> Result<Self> {
        // A fork copies only the calling thread. Bytecode is kept so that runs need not compile the Web APIs again.
        // A collection copies the pages that it touches, so the young heap starts large enough to load a package in.
        // To the memory reducer an old jail looks idle, so it would start a full collection in every run.
        v8::V8::set_flags_from_string(
            "--single-threaded --no-flush-bytecode --min-semi-space-size=4 --no-memory-reducer",
        );
        let platform = v8::new_single_threaded_default_platform(false).make_shared();
        JsRuntime::init_platform(Some(platform.clone()));
        let create_params = Some(v8::CreateParams::default().heap_limits(0, memory_bytes));
        let mut runtime =
            JsRuntime::try_new(RuntimeOptions { extensions: extensions(), create_params, ..Default::default() })?;
        runtime.add_near_heap_limit_callback(|_, _| crate::memory::report_exhausted());
        #[cfg(feature = "v8")]
        runtime.v8_isolate().set_oom_error_handler(on_out_of_memory);

        runtime.execute_script(
            "ext:architect/main.js",
            deno_core::ascii_str_include!(concat!(env!("OUT_DIR"), "/main.js")),
        )?;
        let entries = runtime.execute_script("ext:architect/entries.js", format!("setUp({NAME:?})"))?;
        runtime.v8_isolate().set_slot(Entries(entries));
        Ok(Self {
            runtime,
            #[cfg(feature = "v8")]
            platform,
        })
    }

    pub fn collect_garbage(&mut self) {
        self.runtime.v8_isolate().low_memory_notification();
        // Asking for these finishes the sweeping, which each run would otherwise do for itself.
        #[cfg(feature = "v8")]
        self.runtime.v8_isolate().get_heap_code_and_metadata_statistics();
    }

    /// Runs one task that V8 has queued for itself, such as compiling WebAssembly. False if there was none.
    pub fn run_engine_task(&mut self) -> bool {
        #[cfg(feature = "v8")]
        {
            let platform = self.platform.clone();
            deno_core::scope!(scope, self.runtime);
            v8::Platform::pump_message_loop(&platform, scope, false)
        }
        #[cfg(not(feature = "v8"))]
        false
    }

    /// Calls `entry`, then runs the promise jobs that follow. An exception in either step fails the run.
    pub fn call(
        &mut self,
        entry: Entry,
        arguments: impl for<'s> FnOnce(&mut v8::PinScope<'s, '_>) -> Option<Vec<v8::Local<'s, v8::Value>>>,
    ) {
        deno_core::scope!(scope, self.runtime);
        v8::tc_scope!(let scope, scope);
        if arguments(scope).and_then(|arguments| call_entry(scope, entry, &arguments)).is_none() {
            let exception = scope.exception();
            scope.reset();
            call_entry(scope, Entry::Fail, exception.as_slice());
        }
        scope.perform_microtask_checkpoint();
    }
}

pub fn call_entry(scope: &v8::PinScope<'_, '_>, entry: Entry, arguments: &[v8::Local<'_, v8::Value>]) -> Option<()> {
    let entries = v8::Local::new(scope, &scope.get_slot::<Entries>()?.0).try_cast::<v8::Array>().ok()?;
    let function = entries.get_index(scope, entry as u32)?.try_cast::<v8::Function>().ok()?;
    function.call(scope, entries.into(), arguments).map(drop)
}

/// `name` is what stack traces show. Compiled code that does not fit this engine or this source is ignored.
pub fn compile<'s>(
    scope: &v8::PinScope<'s, '_>,
    name: &str,
    text: v8::Local<'s, v8::String>,
    compiled: &[u8],
) -> Option<v8::Local<'s, v8::Script>> {
    let name = v8::String::new(scope, name)?.into();
    let origin = v8::ScriptOrigin::new(scope, name, 0, 0, false, 0, None, false, false, false, None);
    if compiled.is_empty() {
        return v8::Script::compile(scope, text, Some(&origin));
    }
    let mut source = Source::new_with_cached_data(text, Some(&origin), v8::CachedData::new(compiled));
    script_compiler::compile(scope, &mut source, CompileOptions::ConsumeCodeCache, NoCacheReason::NoReason)
}

#[cfg(feature = "v8")]
unsafe extern "C" fn on_out_of_memory(_location: *const std::ffi::c_char, _details: &v8::OomDetails) {
    crate::memory::report_exhausted()
}
