//! The arguments of `import`. Its subcommands are the providers' importers, and `terraform`.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use groundplan_core::schema::{FlagKind, ImporterFlag, ImporterSchema};
use groundplan_core::{Address, Value};
use groundplan_engine::Providers;

use crate::cli::arguments::Toggle;
use crate::cli::locking::LockArgs;

const TERRAFORM: &str = "terraform";
/// The help lists the importers of these providers first, since they import whole clusters.
const LISTED_FIRST: [&str; 2] = ["kubernetes", "ssh"];

/// Take what exists already into the configuration and into state; changes nothing remote
///
/// With no argument, it records what the import blocks name, and applies nothing else.
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  \
                  groundplan import kubernetes -namespace shop\n  \
                  groundplan import terraform\n  \
                  groundplan import digitalocean_droplet.web 3164444"
)]
struct DirectArgs {
    /// The instance to import to; its block is written if there is none
    #[arg(requires = "id")]
    address: Option<Address>,
    /// The object's id, as in Terraform
    id: Option<String>,
    #[command(flatten)]
    shared: SharedArgs,
}

/// Take over a Terraform or OpenTofu state, and leave it untouched
#[derive(Args)]
#[command(after_help = "Examples:\n  \
                        groundplan import terraform -check\n  \
                        groundplan import terraform old.tfstate")]
struct TerraformArgs {
    /// The state, if it is not where this configuration's backend keeps it
    state_file: Option<String>,
    /// Only list the blocks that Groundplan cannot take; needs no credentials
    #[arg(long, conflicts_with = "state_file")]
    check: bool,
    #[command(flatten)]
    shared: SharedArgs,
}

#[derive(Args)]
pub struct SharedArgs {
    /// Do not ask for approval
    #[arg(long)]
    pub auto_approve: bool,
    /// With false, never ask for anything
    #[arg(long, toggle())]
    pub input: Option<bool>,
    #[command(flatten)]
    pub lock: LockArgs,
}

pub struct ImportArgs {
    pub subject: ImportSubject,
    pub shared: SharedArgs,
}

/// What is to be imported.
pub enum ImportSubject {
    /// What the configuration's import blocks name.
    ImportBlocks,
    One {
        to: Address,
        id: String,
    },
    /// What a provider's importer finds.
    Importer {
        name: String,
        flags: ArgMatches,
    },
    Terraform {
        state_file: Option<String>,
    },
    /// Nothing. `import terraform -check` only reports.
    TerraformCheck,
}

/// This adds nothing, since the arguments depend on the providers. [`define`] adds them.
impl Args for ImportArgs {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl FromArgMatches for ImportArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (subject, shared) = match matches.subcommand() {
            None => {
                let args = DirectArgs::from_arg_matches(matches)?;
                match args.address.zip(args.id) {
                    Some((to, id)) => (ImportSubject::One { to, id }, args.shared),
                    None => (ImportSubject::ImportBlocks, args.shared),
                }
            }
            Some((TERRAFORM, flags)) => {
                let args = TerraformArgs::from_arg_matches(flags)?;
                let state_file = args.state_file;
                if args.check {
                    (ImportSubject::TerraformCheck, args.shared)
                } else {
                    (ImportSubject::Terraform { state_file }, args.shared)
                }
            }
            Some((name, flags)) => {
                let subject = ImportSubject::Importer {
                    name: name.to_owned(),
                    flags: flags.clone(),
                };
                (subject, SharedArgs::from_arg_matches(flags)?)
            }
        };
        Ok(Self { subject, shared })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Gives the command `import` its subcommands and arguments.
pub fn define(mut import: Command, providers: &Providers) -> Command {
    let mut schemas = providers.schemas();
    schemas.sort_by_key(|schema| !LISTED_FIRST.contains(&&*schema.name));
    for importer in schemas.iter().flat_map(|schema| &schema.importers) {
        import = import.subcommand(subcommand(importer));
    }
    import = import.subcommand(TerraformArgs::augment_args(Command::new(TERRAFORM)));

    let names: Vec<&str> = import.get_subcommands().map(Command::get_name).collect();
    let names = names.join(", ");
    let parse_address = move |text: &str| address(text, &names);
    // `mut_arg` would move the argument behind `id`.
    DirectArgs::augment_args(import).mut_args(|argument| match argument.get_id().as_str() {
        "address" => argument.value_parser(parse_address.clone()),
        _ => argument,
    })
}

/// Parses an address. A word with no dot was most likely meant as an importer.
fn address(text: &str, importers: &str) -> Result<Address, String> {
    if text.contains('.') {
        return text.parse();
    }
    Err(format!(
        "name an importer ({importers}), or an address such as TYPE.NAME"
    ))
}

fn subcommand(importer: &ImporterSchema) -> Command {
    let own = Command::new(importer.name.to_string()).args(importer.flags.iter().map(argument));
    SharedArgs::augment_args(own)
        .about(importer.summary.to_string())
        .after_help(format!("Example:\n  {}", importer.example))
}

fn argument(flag: &ImporterFlag) -> Arg {
    let name = flag.name.to_string();
    let base = Arg::new(&name)
        .value_name(flag.value_name.to_string())
        .help(flag.help.to_string());
    let mut argument = match flag.kind {
        FlagKind::Positional => base.required(true).action(ArgAction::Set),
        FlagKind::Optional => base.long(name).action(ArgAction::Set),
        FlagKind::Repeated => base.long(name).action(ArgAction::Append),
        FlagKind::CommaSeparated => base
            .long(name)
            .action(ArgAction::Append)
            .value_delimiter(','),
    };
    if !flag.choices.is_empty() {
        let choices = flag.choices.iter().map(|choice| choice.to_string());
        argument = argument.value_parser(PossibleValuesParser::new(choices));
    }
    if let Some(other) = &flag.requires {
        argument = argument.requires(other.to_string());
    }
    if let Some(other) = &flag.conflicts_with {
        argument = argument.conflicts_with(other.to_string());
    }
    argument
}

/// The values of an importer's flags, as the object that the importer expects.
pub fn options(importer: &ImporterSchema, given: &ArgMatches) -> Value {
    let mut options = Vec::new();
    for flag in &importer.flags {
        let texts = given.get_many::<String>(&flag.name).into_iter().flatten();
        let mut values = texts.map(|text| Value::from(text.as_str()));
        let value = match flag.kind {
            FlagKind::Positional | FlagKind::Optional => values.next().unwrap_or(Value::NULL),
            FlagKind::Repeated | FlagKind::CommaSeparated => Value::tuple(values),
        };
        options.push((flag.option.clone(), value));
    }
    Value::object(options)
}
