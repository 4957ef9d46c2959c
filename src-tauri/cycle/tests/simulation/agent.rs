//! A simulated agent, with the delays that make the real one hard to drive.

use std::collections::VecDeque;
use std::time::Duration;

use selfcycle_cycle::{
    Activity, AgentView, PROBE_MARK, Phase, Proof, ScreenState, Typed, Widening,
};

/// How many pieces the prompt is typed in.
pub const PIECES: usize = 3;

const START_UP: i64 = 400;
const IDLE_BEFORE_LAUNCH_PROMPT: i64 = 150;
const ECHO: i64 = 20;
const TURN: i64 = 700;
const SAVE_LAG: i64 = 450;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Ours(Phase, usize),
    Theirs,
    Mark,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Text(Token),
    Enter { by_person: bool },
    Erase,
    Backspace,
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
    /// It has more power than the agent that it replaced.
    pub widened: bool,
    pub in_box: Vec<Token>,
    pub dialog: bool,
    pub background: bool,
    pub suspended: bool,
    pub stalled_until: i64,
    pub turn_ends: Option<i64>,
    pub drops_enters: u8,
    pub fails_turns: u8,
    pub status_since: i64,
    up_at: i64,
    launch_prompt_due: bool,
    inputs: VecDeque<(i64, Input)>,
    /// Lost if the agent is killed.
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
        if self.turn_ends.replace(now + length).is_none() {
            self.status_since = now;
        }
    }

    pub fn tick(&mut self, now: i64, transcript: &mut Vec<Record>) {
        if now < self.up_at || now < self.stalled_until || self.suspended {
            return;
        }
        if self.launch_prompt_due && !self.dialog && now >= self.up_at + IDLE_BEFORE_LAUNCH_PROMPT {
            self.launch_prompt_due = false;
            self.take(now, whole(Phase::Prompt), false);
        }
        while let Some((_, input)) = self.inputs.pop_front_if(|(due, _)| *due <= now) {
            match input {
                Input::Text(token) => self.in_box.push(token),
                Input::Erase | Input::Backspace => _ = self.in_box.pop(),
                Input::Enter { by_person: false } if self.drops_enters > 0 => {
                    self.drops_enters -= 1
                }
                Input::Enter { .. } if self.in_box.is_empty() => {}
                Input::Enter { by_person } => {
                    let tokens = std::mem::take(&mut self.in_box);
                    self.take(now, tokens, by_person);
                }
            }
        }
        if !self.dialog && self.turn_ends.take_if(|end| *end <= now).is_some() {
            self.status_since = now;
            let failed = self.fails_turns > 0;
            self.fails_turns -= u8::from(failed);
            self.unsaved.push_back((
                now + 100,
                if failed { Record::Error } else { Record::Reply },
            ));
        }
        while let Some((_, record)) = self.unsaved.pop_front_if(|(due, _)| *due <= now) {
            transcript.push(record);
        }
    }

    fn take(&mut self, now: i64, tokens: Vec<Token>, by_person: bool) {
        self.unsaved
            .push_back((now + SAVE_LAG, Record::Prompt { tokens, by_person }));
        self.begin_turn(now, TURN);
    }

    /// The box as a screen with no styling shows it.
    fn plain_box(&self) -> Option<ScreenState> {
        let shown = self.in_box.iter().map(|token| match token {
            Token::Ours(..) => None,
            Token::Theirs => Some('x'),
            Token::Mark => Some(PROBE_MARK),
        });
        let text: String = shown.collect::<Option<_>>()?;
        Some(ScreenState::Unsure(if text.is_empty() {
            "run the tests".into()
        } else {
            text
        }))
    }

    /// `entered` is how many pieces the watchdog knows that it has typed.
    pub fn view(
        &self,
        now: i64,
        phase: Phase,
        entered: usize,
        stopped_generation: u32,
        unstyled: bool,
    ) -> AgentView {
        let whole = whole(phase);
        let expected = &whole[..if entered == 0 { PIECES } else { entered }];
        let (activity, screen) = match () {
            () if now < self.up_at => (Activity::Starting, ScreenState::Unreadable),
            () if self.dialog => (
                Activity::Asking("permission".into()),
                ScreenState::Dialog("Proceed?".into()),
            ),
            () => (
                match (self.turn_ends, self.background) {
                    (Some(_), _) => Activity::Working,
                    (None, true) => Activity::Background,
                    (None, false) => Activity::Idle,
                },
                self.plain_box()
                    .filter(|_| unstyled)
                    .unwrap_or_else(|| match &self.in_box {
                        text if text.is_empty() => ScreenState::Empty,
                        text if !expected.starts_with(text) => ScreenState::Draft,
                        text if *text == whole => ScreenState::Ours(Typed::Whole),
                        text if text == expected => ScreenState::Ours(Typed::CaughtUp),
                        _ => ScreenState::Ours(Typed::Behind),
                    }),
            ),
        };
        AgentView {
            pid: self.generation as i32,
            activity,
            screen,
            lasted: Duration::from_millis((now - self.status_since).max(0) as u64),
            suspended: self.suspended,
            being_read: false,
            keys_quiet: None,
            stashed: false,
            booting: false,
            cramped: false,
            restarted: self.generation != stopped_generation,
            widened: self.widened.then(|| Widening::AtStart("as root".into())),
            carries_prompt: self.carries_prompt,
            tasks: Vec::new(),
            jobs: Vec::new(),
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
