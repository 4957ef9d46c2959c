//! A simulated agent, with the delays that make a real agent hard to drive.

use std::collections::VecDeque;
use std::time::Duration;

use selfcycle_cycle::{
    Activity, AgentProfile, AgentView, Phase, Proof, ScreenState, Timings, Typed, Widening, Work,
};

/// How many pieces the prompt is typed in.
pub const PIECES: usize = 3;

/// The command that a background task runs.
pub const TASK: &str = "npm run dev";

const START_UP: i64 = 400;
const IDLE_BEFORE_LAUNCH_PROMPT: i64 = 150;
const ECHO: i64 = 20;
const TURN: i64 = 700;
const SAVE_LAG: i64 = 450;

#[derive(Clone, Copy, Debug, PartialEq)]
/// One unit of text in the input box: a piece of our text, or a person's key.
pub enum Token {
    Ours(Phase, usize),
    Theirs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Text(Token),
    Enter { by_person: bool },
    Erase,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Prompt { tokens: Vec<Token>, by_person: bool },
    Reply,
    Error,
}

#[derive(Debug, Default)]
pub struct Agent {
    pub generation: u32,
    pub carries_prompt: bool,
    /// The agent has more power than the agent that it replaced.
    pub widened: bool,
    /// The agent differs from the agent that it replaced, with no more power.
    pub differs: bool,
    pub in_box: Vec<Token>,
    pub dialog: bool,
    pub background: bool,
    pub suspended: bool,
    pub stalled_until: i64,
    pub turn_ends: Option<i64>,
    /// How many of our next Enters the agent will ignore.
    pub drops_enters: u8,
    pub drops_next_text: bool,
    /// How many of the next turns will end in an API error.
    pub fails_turns: u8,
    pub status_since: i64,
    pub up_at: i64,
    launch_prompt_due: bool,
    inputs: VecDeque<(i64, Input)>,
    /// Records that are not yet in the transcript, each with its due time. Lost if the agent is
    /// killed.
    pub unsaved: VecDeque<(i64, Record)>,
}

pub fn whole(phase: Phase) -> Vec<Token> {
    (0..PIECES).map(|piece| Token::Ours(phase, piece)).collect()
}

impl Agent {
    pub fn started(generation: u32, now: i64, carries_prompt: bool) -> Agent {
        let up_at = now + START_UP;
        Agent {
            generation,
            carries_prompt,
            launch_prompt_due: carries_prompt,
            up_at,
            status_since: up_at,
            ..Agent::default()
        }
    }

    pub fn receive(&mut self, now: i64, input: Input) {
        self.inputs.push_back((now + ECHO, input));
    }

    pub fn has_unread_input(&self) -> bool {
        !self.inputs.is_empty()
    }

    pub fn begin_turn(&mut self, now: i64, length: i64) {
        if self.turn_ends.is_none() {
            self.status_since = now;
        }
        self.turn_ends = Some(now + length);
    }

    pub fn tick(&mut self, now: i64, transcript: &mut Vec<Record>) {
        if now < self.up_at || now < self.stalled_until || self.suspended {
            return;
        }
        if self.launch_prompt_due && !self.dialog && now >= self.up_at + IDLE_BEFORE_LAUNCH_PROMPT {
            self.launch_prompt_due = false;
            self.accept_prompt(now, whole(Phase::Prompt), false);
        }
        while let Some((_, input)) = self.inputs.pop_front_if(|(due, _)| *due <= now) {
            match input {
                Input::Text(_) if self.drops_next_text => self.drops_next_text = false,
                Input::Text(token) => self.in_box.push(token),
                Input::Erase => _ = self.in_box.pop(),
                Input::Enter { by_person: false } if self.drops_enters > 0 => {
                    self.drops_enters -= 1
                }
                Input::Enter { .. } if self.in_box.is_empty() => {}
                Input::Enter { by_person } => {
                    let tokens = std::mem::take(&mut self.in_box);
                    self.accept_prompt(now, tokens, by_person);
                }
            }
        }
        if !self.dialog && self.turn_ends.is_some_and(|end| end <= now) {
            self.turn_ends = None;
            self.status_since = now;
            let record = if self.fails_turns > 0 {
                self.fails_turns -= 1;
                Record::Error
            } else {
                Record::Reply
            };
            self.unsaved.push_back((now + 100, record));
        }
        while let Some((_, record)) = self.unsaved.pop_front_if(|(due, _)| *due <= now) {
            transcript.push(record);
        }
    }

    pub fn accept_prompt(&mut self, now: i64, tokens: Vec<Token>, by_person: bool) {
        self.unsaved
            .push_back((now + SAVE_LAG, Record::Prompt { tokens, by_person }));
        self.begin_turn(now, TURN);
    }

    /// The box as a screen with no styling shows it.
    fn plain_box(&self) -> Option<ScreenState> {
        let shown = self.in_box.iter().map(|token| match token {
            Token::Ours(..) => None,
            Token::Theirs => Some('x'),
        });
        let text: String = shown.collect::<Option<_>>()?;
        Some(ScreenState::Unsure(if text.is_empty() {
            "run the tests".into()
        } else {
            text
        }))
    }

    fn activity(&self, now: i64) -> Activity {
        if now < self.up_at {
            Activity::Starting
        } else if self.dialog {
            Activity::Asking("permission".into())
        } else if self.turn_ends.is_some() {
            Activity::Working
        } else if self.background {
            Activity::Background
        } else {
            Activity::Idle
        }
    }

    fn screen(&self, now: i64, phase: Phase, entered: usize, unstyled: bool) -> ScreenState {
        if now < self.up_at {
            return ScreenState::Unreadable;
        }
        if self.dialog {
            return ScreenState::Dialog("Proceed?".into());
        }
        if unstyled && let Some(screen) = self.plain_box() {
            return screen;
        }
        let whole = whole(phase);
        let expected = &whole[..if entered == 0 { PIECES } else { entered }];
        match &self.in_box {
            text if text.is_empty() => ScreenState::Empty,
            text if !expected.starts_with(text) => ScreenState::Draft,
            text if *text == whole => ScreenState::Ours(Typed::Whole),
            text if text == expected => ScreenState::Ours(Typed::CaughtUp),
            _ => ScreenState::Ours(Typed::Behind),
        }
    }

    fn work(&self) -> Vec<Work> {
        [
            (self.turn_ends.is_some() || self.dialog, Work::Turn),
            (!self.in_box.is_empty(), Work::Draft),
            (self.background, Work::Task(TASK.into())),
        ]
        .into_iter()
        .filter_map(|(is_there, work)| is_there.then_some(work))
        .collect()
    }

    /// The agent in an undisturbed pane. `World::agent_view` adds the obstacles.
    ///
    /// `entered` is how many pieces the watchdog knows that it has typed.
    pub fn view(
        &self,
        now: i64,
        phase: Phase,
        entered: usize,
        stopped_generation: u32,
        unstyled: bool,
    ) -> AgentView {
        AgentView {
            pid: self.generation as i32,
            takes_requests: false,
            activity: self.activity(now),
            screen: self.screen(now, phase, entered, unstyled),
            lasted: Duration::from_millis((now - self.status_since).max(0) as u64),
            suspended: self.suspended,
            person_is_scrolling: false,
            has_recent_key: false,
            input_is_off: false,
            stashed: false,
            booting: false,
            pane_too_short: false,
            restarted: self.generation != stopped_generation,
            widened: self.widened.then(|| Widening::AtStart("as root".into())),
            carries_prompt: self.carries_prompt,
            work: self.work(),
            awaits_approval: Vec::new(),
            shell_folder: None,
        }
    }
}

/// The records that hold our tag, which is in the first piece.
pub fn deliveries(
    transcript: &[Record],
    phase: Phase,
) -> impl Iterator<Item = (usize, &[Token], bool)> {
    transcript
        .iter()
        .enumerate()
        .filter_map(move |(at, record)| match record {
            Record::Prompt { tokens, by_person } if tokens.contains(&Token::Ours(phase, 0)) => {
                Some((at, &tokens[..], *by_person))
            }
            _ => None,
        })
}

/// Whether the transcript has a prompt with none of our text.
pub fn person_spoke(transcript: &[Record]) -> bool {
    transcript.iter().any(|record| match record {
        Record::Prompt { tokens, .. } => {
            !tokens.iter().any(|token| matches!(token, Token::Ours(..)))
        }
        Record::Reply | Record::Error => false,
    })
}

pub fn proof(transcript: &[Record], phase: Phase) -> Proof {
    let Some((at, tokens, _)) = deliveries(transcript, phase).next() else {
        return Proof::Absent;
    };
    let after = &transcript[at..];
    if !tokens.windows(PIECES).any(|window| window == whole(phase)) {
        Proof::Altered
    } else if after.contains(&Record::Reply) {
        Proof::Answered
    } else {
        Proof::Arrived {
            error: after.contains(&Record::Error).then(|| "API error".into()),
        }
    }
}

/// The simulated agent behaves as Claude Code does.
pub const PROFILE: AgentProfile = AgentProfile {
    compact_command: "/compact",

    timings: Timings {
        start_unwatched: Duration::from_millis(750),
        start_poll: Duration::from_millis(150),
        start_settle: Duration::from_millis(300),
        idle_settle: Duration::from_millis(300),
        transcript_lag: Duration::from_secs(2),
        prompt_lost: Duration::from_secs(10),
        pause_before_enter: Duration::ZERO,
        enter_lingers: Duration::from_millis(400),
        enter_dropped: Duration::from_secs(1),
        erase_echo: Duration::from_millis(100),
        dialog_settle: Duration::from_secs(1),
        key_ignored: Duration::from_secs(5),
    },
};
