//! `exec`: runs one command on hosts, outside any plan.

use std::process::ExitCode;
use std::sync::{Arc, Once};
use std::time::Duration;

use futures::future::join_all;
use groundplan_core::{Code, Diagnostic, Diagnostics, Result, SourceFile};
use groundplan_engine::PlanOptions;
use groundplan_engine::stack::Stack;
use groundplan_ssh_client::{
    Cause, Client, Command, Host, ListedHost, Pool, Settings, StageSize, Stream, list_hosts, quote,
};

use crate::cli::arguments;
use crate::cli::terminal::Terminal;

/// Run a one-off command on hosts of this configuration
///
/// Each line of output starts with its host's name. The command takes no lock, and state records
/// nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
                  groundplan exec digitalocean_droplet_pool.web.hosts -- uptime\n  \
                  groundplan exec -run=sequential local.hosts -- 'df -h / | tail -1'")]
pub struct ExecArgs {
    /// An expression that gives a host or a list of them; inner lists run one after another
    hosts: String,
    /// One word is a script for sh; several are a program and its arguments, taken literally
    #[arg(last = true, required = true)]
    command: Vec<String>,
    /// parallel, sequential, or how many hosts at a time; a failure stops those that have not
    /// started
    #[arg(long, value_name = "MODE", default_value = "parallel")]
    run: StageSize,
    /// Run through `sudo -n`, whatever the hosts say
    #[arg(long)]
    sudo: bool,
    /// Go on without the hosts that do not answer, and name them
    #[arg(long)]
    skip_unreachable: bool,
    /// How long the command may take on each host
    #[arg(long, value_name = "DURATION", value_parser = arguments::duration)]
    timeout: Option<Duration>,
    /// The provider block whose settings are used
    #[arg(long, value_name = "ADDRESS", default_value = "ssh")]
    provider: String,
}

pub async fn run(
    args: ExecArgs,
    stack: &Stack,
    pool: &Arc<Pool>,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let (settings, hosts) = evaluate(&args, stack).await?;
    let name_widths = hosts.iter().map(|host| host.name.chars().count());
    let execution = Execution {
        client: Client::new(pool.clone(), settings),
        script: script(&args.command),
        name_width: name_widths.max().unwrap_or_default(),
        args: &args,
        terminal,
    };

    let mut problems = Diagnostics::new();
    let mut started = 0;
    for stage in args.run.stages(&hosts) {
        let results = join_all(stage.iter().map(|host| execution.run_on(host))).await;
        problems.extend(results.into_iter().filter_map(Result::err));
        started += stage.len();
        if problems.has_errors() {
            break;
        }
    }
    if started < hosts.len() {
        problems.push(skipped(&hosts[started..]));
    }
    if hosts.is_empty() {
        let detail = "The expression gives an empty list, so nothing ran.";
        problems.push(Diagnostic::warning(
            Code::NothingMatches,
            "No hosts",
            detail,
        ));
    }
    terminal.report(&problems.0);
    if problems.has_errors() {
        Ok(ExitCode::FAILURE)
    } else {
        Ok(ExitCode::SUCCESS)
    }
}

fn script(words: &[String]) -> String {
    if let [script] = words {
        return script.clone();
    }
    let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
    quoted.join(" ")
}

fn skipped(hosts: &[ListedHost]) -> Diagnostic {
    let names: Vec<&str> = hosts.iter().map(|host| &*host.name).collect();
    let names = names.join(", ");
    let detail = format!("An earlier host failed, so the command did not run on {names}.");
    Diagnostic::warning(Code::PartialResult, "Hosts were skipped", detail)
}

/// The provider's settings and the hosts.
///
/// It goes by state, so that a broken machine or cloud does not stand in the way of a repair.
async fn evaluate(args: &ExecArgs, stack: &Stack) -> Result<(Settings, Vec<ListedHost>)> {
    let source = SourceFile::new("HOSTS", &*args.hosts, false);
    let expression = groundplan_lang::parse_expression(&source)?;
    let mut project = stack.load_with_inputs().await?;
    let view = stack.read_for(&mut project).await?;
    let options = PlanOptions {
        skip_unreachable: true,
        ..view.offline_options()
    };
    let inspection = project.inspect(&view.state, &options).await;
    let hosts = inspection.evaluate(&expression)?;
    let settings = inspection.provider_settings(&args.provider)?;
    if !hosts.is_wholly_known() || !settings.is_wholly_known() {
        let detail = "The hosts or the provider's settings depend on something that is not in \
                      state. Apply first.";
        let mut errors = inspection.diagnostics;
        errors.push(Diagnostic::error(
            Code::NotKnownYet,
            "Hosts not known",
            detail,
        ));
        return Err(errors);
    }
    let settings = Settings::new(&settings, stack.workspace())?;
    Ok((settings, list_hosts(&hosts)?))
}

struct Execution<'a> {
    client: Client,
    script: String,
    /// The length of the longest host name.
    name_width: usize,
    args: &'a ExecArgs,
    terminal: &'a Terminal,
}

impl Execution<'_> {
    /// The error is only a warning for a host that `-skip-unreachable` leaves out.
    async fn run_on(&self, listed: &ListedHost) -> Result<(), Diagnostic> {
        let mut host = Host::parse(&listed.value)?;
        if self.args.sudo {
            host.sudo = Some(true);
        }
        if !self.args.skip_unreachable {
            self.await_boot(&host).await;
        }
        let listener = |stream, line: &str| self.print_line(&listed.name, stream, line);
        let command = Command {
            limit: self.args.timeout,
            listener: Some(&listener),
            ..Command::new(&self.script)
        };
        match self.client.run(&host, command).await {
            Ok(output) if output.is_success() => Ok(()),
            Ok(output) => {
                let detail = format!("On {} it exited with status {}.", host.name, output.status);
                Err(Diagnostic::error(
                    Code::CommandFailed,
                    "Command failed",
                    detail,
                ))
            }
            Err(error) if error.cause == Cause::Unreachable && self.args.skip_unreachable => {
                let summary = "Skipped as unreachable";
                Err(Diagnostic::warning(
                    Code::HostUnreachable,
                    summary,
                    error.detail,
                ))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Waits for a machine that has only just been made, and says so once.
    async fn await_boot(&self, host: &Host) {
        let said = Once::new();
        let progress = |message: &str| {
            said.call_once(|| self.print_line(&host.name, Stream::Errors, message));
        };
        self.client.await_first_boot(host, &progress).await;
    }

    fn print_line(&self, host_name: &str, stream: Stream, line: &str) {
        let name = self.terminal.plain(host_name);
        let width = self.name_width;
        let line = line.replace('\t', "    ");
        let line = format!("{name:width$} | {}\n", self.terminal.plain(&line));
        match stream {
            Stream::Output => self.terminal.print(&line),
            Stream::Errors => self.terminal.print_aside(&line),
        }
    }
}
