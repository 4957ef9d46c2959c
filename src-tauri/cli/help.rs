//! `--help`: the commands in groups, and an example of each.
//!
//! A test writes the same text into `docs/reference.md`.

use clap::Command;

/// Each group's heading, and each of its commands with an example on each line.
const GROUPS: [(&str, &[(&str, &str)]); 6] = [
    (
        "See your agents",
        &[
            ("list", "list\nlist --summary"),
            ("next", "next"),
            ("report", "report\nreport --since 2d -p api"),
            ("focus", "focus -p api"),
            ("screen", "screen -p api"),
        ],
    ),
    (
        "Prompt them",
        &[
            (
                "send",
                "send -p api \"Run the tests\"\n\
                  send -p api --reply --timeout 10m \"What is left to do?\"\n\
                  send -p api --queue \"Then update the changelog\"\n\
                  send --all --command /reload-plugins\n\
                  send --all --at 07:30 \"Rebase on main\"",
            ),
            ("wait", "wait -p api -p web --timeout 30m"),
            ("reply", "reply -p api\nreply 5f0c19ab --wait"),
            (
                "queue",
                "queue\nqueue move 5f0c19ab 1\nqueue cancel --all -p api",
            ),
            ("continue", "continue --all"),
            (
                "compact",
                "compact -p api --focus \"the failing tests\" \"Fix them next\"",
            ),
            ("pause", "pause --all --except api"),
            ("resume", "resume --all"),
            ("checkpoints", "checkpoints -p api"),
        ],
    ),
    (
        "Restart them",
        &[
            (
                "refresh",
                "refresh -p api --wait \"Try the new MCP server\"\n\
                     refresh -p api --model opus --env GITHUB_TOKEN --dry-run\n\
                     refresh --check \"npm test\" \"I have restarted; carry on\"",
            ),
            (
                "sweep",
                "sweep --outdated --wait\nsweep --env ANTHROPIC_API_KEY --wait",
            ),
            (
                "handoff",
                "handoff -p api --wait \"Start with the refunds\"\nhandoff -p api --back",
            ),
            ("restore", "restore --dry-run\nrestore --wait"),
            ("park", "park -p api\npark --all --except api"),
            ("wake", "wake -p api"),
        ],
    ),
    (
        "Follow or stop what is under way",
        &[
            ("status", "status -p api\nstatus 5f0c19ab"),
            ("logs", "logs -p api --follow"),
            ("abort", "abort -p api"),
            ("proceed", "proceed 5f0c19ab"),
        ],
    ),
    (
        "Let agents and rules act by themselves",
        &[
            ("setup", "setup"),
            (
                "message",
                "message \"The cause is DNS. Add a resolver cache next.\"",
            ),
            ("chain", "chain --stop -p api"),
            ("exempt", "exempt -p api"),
            ("watch", "watch\nwatch --install"),
        ],
    ),
    (
        "Look after Selfcycle",
        &[
            (
                "hosts",
                "hosts\nhosts add box\nhosts add gpu me@gpu.example.org\nhosts remove box",
            ),
            ("serve", "serve"),
            ("doctor", "doctor\ndoctor --alert"),
            ("relaunch", "relaunch"),
            ("supervise", "supervise -- selfcycle watch"),
            ("completions", "completions zsh"),
            ("manual", "manual --write-to ~/.local/share/man/man1"),
        ],
    ),
];

fn commands() -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    GROUPS.iter().flat_map(|(_, commands)| *commands)
}

pub fn with_examples(cli: Command) -> Command {
    commands().fold(cli, |cli, (name, examples)| {
        let lines: String = examples
            .lines()
            .map(|line| format!("\n  selfcycle {line}"))
            .collect();
        cli.mut_subcommand(name, |command| {
            command.after_help(format!("Examples:{lines}"))
        })
    })
}

/// clap has no headings for commands, so its list is replaced.
pub fn with_groups(cli: Command) -> Command {
    let bold = cli.get_styles().get_literal();
    let underlined = cli.get_styles().get_header();
    let mut list = String::new();
    for (heading, commands) in GROUPS {
        list += &format!("{underlined}{heading}:{underlined:#}\n");
        for (name, _) in commands {
            let about = cli.find_subcommand(name).and_then(Command::get_about);
            list += &format!(
                "  {bold}{name:11}{bold:#}  {}\n",
                about.cloned().unwrap_or_default()
            );
        }
        list += "\n";
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{underlined}Options:{underlined:#}\n{{options}}\n\n\
         `selfcycle COMMAND --help` has each command's flags and examples.{{after-help}}"
    );
    cli.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Cli;

    #[test]
    fn every_command_has_a_group_and_examples_that_parse() {
        let cli = Cli::command();
        let mut expected: Vec<_> = cli.get_subcommands().map(Command::get_name).collect();
        let mut grouped: Vec<_> = commands().map(|(name, _)| *name).collect();
        expected.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, expected);
        for (name, examples) in commands() {
            for line in examples.lines() {
                let words = shlex::split(&format!("selfcycle {line}")).unwrap();
                let matches = Cli::command().try_get_matches_from(words).unwrap();
                assert_eq!(matches.subcommand_name(), Some(*name));
            }
        }
    }

    fn reference() -> String {
        let mut cli = with_examples(Cli::command()).term_width(100);
        cli.build();
        let mut page = String::from(
            "# Command reference\n\n\
             This page is each command's `--help`, and a test writes it. [Commands](commands.md) has what they share.\n",
        );
        for (heading, commands) in GROUPS {
            page += &format!("\n## {heading}\n");
            for (name, _) in commands {
                let command = cli.find_subcommand(name).unwrap();
                page += &format!("\n### {name}\n");
                for command in std::iter::once(command).chain(command.get_subcommands()) {
                    let help = command.clone().render_help().to_string();
                    let lines: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
                    page += &format!("\n```text\n{}\n```\n", lines.join("\n"));
                }
            }
        }
        page
    }

    #[test]
    fn the_manual_has_the_help_of_each_command() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
        let committed = std::fs::read_to_string(file).unwrap_or_default();
        if committed != reference() {
            std::fs::write(file, reference()).unwrap();
            panic!("docs/reference.md was out of date, and has been written again; commit it");
        }
    }
}
