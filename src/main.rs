//! The `groundplan` command.

mod cli;
mod import;
mod providers;
mod reference;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Values and expressions are walked recursively, up to a stated depth, which needs a deep stack.
/// The part of a stack that is never touched costs nothing.
const STACK_BYTES: usize = 256 << 20;
const WORKER_STACK_BYTES: usize = 32 << 20;

fn main() -> ExitCode {
    if let Some(code) = groundplan_plugin_client::supervisor::run_if_asked(std::env::args_os()) {
        return code;
    }
    // This fails only if a provider is installed already, which is as good.
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, and the alternative needs cmake"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    run_on_deep_stack().unwrap_or_else(|error| {
        eprintln!("Error: Cannot start\n\nThe system refused a thread: {error}.");
        ExitCode::FAILURE
    })
}

fn run_on_deep_stack() -> io::Result<ExitCode> {
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(run)?;
    // A panic has printed its message already.
    thread.join().unwrap_or(Ok(ExitCode::FAILURE))
}

fn run() -> io::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(WORKER_STACK_BYTES)
        .enable_all()
        .build()?;
    let code = runtime.block_on(cli::run());
    // An ordinary shutdown would wait for a prompt that is still blocked on its input. With no wait
    // at all, threads are detached while they exit, and that can crash glibc (its bug 19951).
    runtime.shutdown_timeout(Duration::from_millis(500));
    Ok(code)
}
