use std::io;

use clap::{Args, Command};
use clap_complete::Shell;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

/// Without the subcommands that only Selfcycle itself runs.
fn public(all: Command) -> Command {
    let shown = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .cloned();
    Command::new("selfcycle")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .args(all.get_arguments())
        .subcommands(shown)
        .disable_help_subcommand(true)
}

impl Completions {
    pub fn script(self, all: Command) -> Vec<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut public(all), "selfcycle", &mut script);
        script
    }
}

/// One page, with a section for each command.
pub fn page(all: Command) -> io::Result<Vec<u8>> {
    let (mut command, mut page) = (public(all), Vec::new());
    command.build();
    let top = clap_mangen::Man::new(command.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for command in command.get_subcommands() {
        let (man, mut part) = (clap_mangen::Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        let part = String::from_utf8_lossy(&part);
        let body = part
            .lines()
            .map(|line| if line.starts_with(".SH") { ".PP" } else { line });
        page.extend(
            format!(
                ".SS {}\n{}\n",
                command.get_name(),
                body.collect::<Vec<_>>().join("\n")
            )
            .bytes(),
        );
    }
    page.extend(format!(".SH \"EXIT STATUS\"\n{}\n", crate::output::EXIT_CODES).bytes());
    Ok(page)
}
