//! `snapcontext`, `snapcontext chat` and `snapcontext tui`

use std::io::{self, IsTerminal};
use std::thread;

use super::common::{self, Common};
use super::flags::{Flags, ForChat};
use crate::agent::Conversations;
use crate::chat::{Attended, Chat, Testing};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::terminal;
use crate::terminal::View;

#[derive(clap::Args)]
pub struct Args {
    /// A first message
    message: Vec<String>,
    /// Go on with this project's last conversation
    #[arg(long = "continue", short = 'c', group = "earlier")]
    go_on: bool,
    /// Go on with an earlier conversation; without a name or ID, choose it from a list
    #[arg(long, short, value_name = "ID", group = "earlier")]
    resume: Option<Option<String>>,
    /// Go on in a copy of that conversation
    #[arg(long, requires = "earlier")]
    fork: bool,
    /// Name the conversation, for --resume
    #[arg(long)]
    name: Option<String>,
    /// Work on each message until the tests pass, as /fix does
    #[arg(long)]
    test_loop: bool,
    /// Attach an image to the first message
    #[arg(long, value_name = "FILE")]
    image: Vec<std::path::PathBuf>,
    #[command(flatten)]
    flags: Flags<ForChat>,
}

pub fn run(args: Args, view: View, common: &Common) -> anyhow::Result<Exit> {
    let project = super::trust::project_for_work(common, args.flags.layer())?;
    let conversations = Conversations::of(&project);
    let stored = match &args.resume {
        Some(Some(id)) => Some(conversations.open(id)?),
        _ => args.go_on.then(|| conversations.last()).transpose()?,
    };
    if args.resume == Some(None) && (args.fork || args.name.is_some()) {
        return Err(Problem::usage("--fork and --name need --resume ID").into());
    }
    let name = args.name.as_deref();
    let stored = stored.map(|it| super::history::take_up(&project, it, args.fork, name));
    let stored = stored.transpose()?;
    let has_screen = io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
        && !project.settings.chat.plain
        && !common.json;
    let attended = match has_screen || terminal::Terminal::open().is_some() {
        _ if common.auto => Attended::Auto,
        true => Attended::ByAPerson,
        false => Attended::ByNobody,
    };
    let (mut chat, handle, updates) = Chat::open(project.clone(), attended)?;
    chat.set_testing(if args.test_loop { Testing::InALoop } else { Testing::WhenQuick });
    if let Some(name) = name.filter(|_| stored.is_none()) {
        chat.rename(name)?;
    }
    chat.offer_model_tools();
    if io::stdin().is_terminal() && io::stdout().is_terminal() && !common.json {
        chat.borrow_terminal();
    }
    chat.show(super::run::read_images(&project, &args.image)?);
    match (args.resume == Some(None), args.message.join(" ")) {
        (true, message) if message.is_empty() => handle.send("/resume".into()),
        (true, _) => return Err(Problem::usage("a first message needs --resume ID").into()),
        (false, message) if !message.trim().is_empty() => handle.send(message),
        (false, _) => {}
    }

    // As much stack as the main thread has, where the other commands run the same loop.
    let engine = thread::Builder::new().stack_size(8 << 20);
    let engine = engine.spawn(move || common::block_on(chat.serve(stored)))?;
    let shown = common::block_on(async {
        match has_screen {
            true => terminal::screen::run(&project, handle.clone(), updates, view)
                .await
                .map(|it| it as u8),
            false => {
                Ok(terminal::lines::run(&project, handle.clone(), updates, common.format()).await)
            }
        }
    });
    handle.close();
    let conversation = engine.join().map_err(|panic| {
        let cause =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Problem::failed(format!("internal error: {}", cause.unwrap_or("the chat stopped")))
            .hint("`snapcontext --continue` goes on with the conversation")
    })??;
    if let Some(id) = conversation {
        let handle = conversations.name_of(&id).unwrap_or(id);
        terminal::progress(&format!("To go on: {}", common.resuming(&handle)));
    }
    match shown?? {
        0 => Ok(Exit::Done),
        code => Err(super::ExitWith(code).into()),
    }
}
