//! The tray icon, which is the fleet's state, and its menu.

use std::sync::{Mutex, PoisonError};

use selfcycle_engine::{
    AgentState, AgentSummary, CycleSummary, Mode, PaneSummary, Request, Selection, State as CycleState,
};
use tauri::image::Image;
use tauri::menu::{Menu, MenuItem, PredefinedMenuItem};
use tauri::tray::{MouseButton, MouseButtonState, TrayIconBuilder, TrayIconEvent};
use tauri::{AppHandle, include_image};

use crate::state::{Shared, Standing, State};
use crate::window::{self, Destination};
use crate::{background, notifications};

const ID: &str = "selfcycle";
const TITLE_CHARS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mood {
    NeedsYou,
    Working,
    Idle,
}

#[derive(Clone, Debug, PartialEq)]
enum Line {
    /// With the id of what a click does. `None` disables it.
    Item(String, Option<String>),
    Separator,
}

pub fn create(app: &AppHandle) -> tauri::Result<()> {
    let on_click = |tray: &tauri::tray::TrayIcon, event| {
        // On macOS a click opens the menu, as it does for every icon there.
        if let (
            false,
            TrayIconEvent::Click { button: MouseButton::Left, button_state: MouseButtonState::Up, .. },
        ) = (cfg!(target_os = "macos"), event)
        {
            window::open(tray.app_handle(), None);
        }
    };
    TrayIconBuilder::with_id(ID)
        .icon_templated(icon(Mood::Idle))
        .show_menu_on_left_click(cfg!(target_os = "macos"))
        .on_tray_icon_event(on_click)
        .on_menu_event(|app, event| _ = tauri::async_runtime::spawn(choose(app.clone(), event.id.0)))
        .build(app)?;
    update(app);
    Ok(())
}

fn icon(mood: Mood) -> Image<'static> {
    match mood {
        Mood::Idle => include_image!("icons/tray/idle.png"),
        Mood::Working => include_image!("icons/tray/working.png"),
        Mood::NeedsYou => include_image!("icons/tray/needs-you.png"),
    }
}

pub fn update(app: &AppHandle) {
    let handle = app.clone();
    // There, so that updates land in order.
    let _ = app.run_on_main_thread(move || {
        if let Err(error) = redraw(&handle) {
            tracing::error!("the tray could not be updated: {error}");
        }
    });
}

fn redraw(app: &AppHandle) -> tauri::Result<()> {
    static SHOWN: Mutex<Option<(Mood, Vec<Line>)>> = Mutex::new(None);
    let Some(tray) = app.tray_by_id(ID) else { return Ok(()) };
    let (mood, lines) = contents(&State::of(app).shared());
    let before = SHOWN.lock().unwrap_or_else(PoisonError::into_inner).replace((mood, lines.clone()));
    if before.as_ref().is_none_or(|(shown, _)| *shown != mood) {
        tray.set_icon_templated(Some(icon(mood)))?;
    }
    // A new menu closes one that is open.
    if before.is_some_and(|(_, shown)| shown == lines) {
        return Ok(());
    }
    if let Some(Line::Item(headline, _)) = lines.first() {
        tray.set_tooltip(Some(format!("Selfcycle: {headline}")))?;
    }
    let menu = Menu::new(app)?;
    for line in lines {
        match line {
            Line::Separator => menu.append(&PredefinedMenuItem::separator(app)?)?,
            Line::Item(label, id) => {
                // A single `&` would mark the next letter as a shortcut.
                let (label, enabled) = (label.replace('&', "&&"), id.is_some());
                menu.append(&MenuItem::with_id(app, id.unwrap_or_default(), label, enabled, None::<&str>)?)?;
            }
        }
    }
    tray.set_menu(Some(menu))
}

fn contents(shared: &Shared) -> (Mood, Vec<Line>) {
    let cycles_of = |pane: &PaneSummary| -> Vec<_> {
        shared.open_cycles.iter().filter(|cycle| cycle.pane_key == pane.key).collect()
    };
    let panes = shared.fleet.iter().flat_map(|fleet| &fleet.panes).map(|pane| (pane, cycles_of(pane)));
    let mut agents: Vec<_> = panes
        .filter(|(pane, cycles)| pane.agent.is_some() || pane.refusal.is_none() || !cycles.is_empty())
        .collect();
    // Only those that need a person move, so that an item is not snatched from under the pointer.
    agents.sort_by_key(|(pane, cycles)| mood(pane.agent.as_ref(), cycles) != Mood::NeedsYou);
    // cmux may let an agent in and not us, and the agent's cycles are still in the journal.
    let is_listed = |cycle: &&CycleSummary| agents.iter().any(|(pane, _)| pane.key == cycle.pane_key);
    let unlisted: Vec<_> = shared.open_cycles.iter().filter(|cycle| !is_listed(cycle)).collect();
    let moods = agents.iter().map(|(pane, cycles)| mood(pane.agent.as_ref(), cycles));
    let moods: Vec<_> = moods.chain(unlisted.iter().map(|cycle| mood(None, &[cycle]))).collect();

    let item = |label: &str, id: &str| Line::Item(label.into(), Some(id.into()));
    let mut lines = vec![Line::Item(headline(&moods), None)];
    let Standing { config_problem, relaunch_problem, .. } = &shared.standing;
    lines.extend(config_problem.iter().map(|_| item("The config has a mistake…", "settings")));
    lines.extend(relaunch_problem.iter().map(|_| item("The app could not relaunch…", "settings")));
    let broken = config_problem.is_some() || relaunch_problem.is_some();
    let hidden = shared.fleet.as_ref().is_some_and(|fleet| !fleet.problems.is_empty());
    lines.extend(hidden.then(|| item("Some panes are out of reach…", "panes")));
    lines.extend((!moods.is_empty()).then_some(Line::Separator));
    lines.extend(agents.iter().flat_map(|(pane, cycles)| agent_lines(pane, cycles)));
    lines.extend(unlisted.into_iter().map(abort_line));
    lines.extend([
        Line::Separator,
        item("Open Selfcycle", "open"),
        item("Settings…", "settings"),
        item("Relaunch", "relaunch"),
        item("Quit", "quit"),
    ]);
    (moods.into_iter().chain(broken.then_some(Mood::NeedsYou)).min().unwrap_or(Mood::Idle), lines)
}

fn mood(agent: Option<&AgentSummary>, cycles: &[&CycleSummary]) -> Mood {
    match agent.map(|agent| agent.state) {
        _ if cycles.iter().any(|cycle| cycle.state == CycleState::NeedsPerson) => Mood::NeedsYou,
        Some(AgentState::Waiting) => Mood::NeedsYou,
        _ if !cycles.is_empty() => Mood::Working,
        Some(AgentState::Busy | AgentState::Starting | AgentState::Background) => Mood::Working,
        Some(AgentState::Idle | AgentState::Suspended) | None => Mood::Idle,
    }
}

fn headline(moods: &[Mood]) -> String {
    let count = |mood| moods.iter().filter(|it| **it == mood).count();
    let needs = if count(Mood::NeedsYou) == 1 { "needs you" } else { "need you" };
    let parts = [(Mood::NeedsYou, needs), (Mood::Working, "working"), (Mood::Idle, "idle")].into_iter();
    let parts: Vec<_> =
        parts.filter(|(it, _)| count(*it) > 0).map(|(it, words)| format!("{} {words}", count(it))).collect();
    if parts.is_empty() { "No agents".into() } else { parts.join(", ") }
}

fn agent_lines(pane: &PaneSummary, cycles: &[&CycleSummary]) -> Vec<Line> {
    let binding = pane.binding.as_ref().or(cycles.first().map(|cycle| &cycle.binding));
    let folder = binding.map_or(pane.place.as_str(), |binding| binding.folder_name());
    let state = match pane.agent.as_ref().map(|agent| agent.state) {
        Some(AgentState::Waiting) => "needs you".into(),
        Some(AgentState::Busy) => "working".into(),
        Some(AgentState::Idle) if pane.agent.as_ref().is_some_and(|agent| agent.paused) => "paused".into(),
        Some(state) => state.to_string(),
        None if cycles.is_empty() => "resumable".into(),
        None => "restarting".into(),
    };
    let named = format!("{} · {} · {state}", short(folder), short(&pane.title));
    let refreshing = cycles.iter().any(|cycle| cycle.mode == Mode::Refresh);
    let first = match &pane.refusal {
        _ if refreshing => Line::Item(named, None),
        // The window says why.
        Some(_) => Line::Item(format!("{named} · cannot be refreshed…"), Some("panes".into())),
        None => Line::Item(format!("Refresh {named}"), Some(format!("refresh {}", pane.id))),
    };
    std::iter::once(first).chain(cycles.iter().copied().map(abort_line)).collect()
}

fn abort_line(cycle: &CycleSummary) -> Line {
    let label = format!("    Abort the {} of {}", cycle.mode, short(cycle.binding.folder_name()));
    Line::Item(label, cycle.can_abort.then(|| format!("abort {}", cycle.id)))
}

fn short(text: &str) -> String {
    // A working agent spins a symbol at the start of its title, which would redraw the menu.
    let words =
        text.trim_start_matches(|it: char| !it.is_ascii() && !it.is_alphanumeric()).split_whitespace();
    let line = words.collect::<Vec<_>>().join(" ");
    line.char_indices().nth(TITLE_CHARS).map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

async fn choose(app: AppHandle, id: String) {
    let state = State::of(&app);
    let Ok(engine) = state.engine() else { return };
    let _acting = state.acting.read().await;
    match id.split_once(' ').unwrap_or((&id, "")) {
        ("refresh", pane) => {
            let request = Request::new(Mode::Refresh, Some(pane.into()));
            if let Err(error) = engine.arm(&state.config, &request).await {
                notifications::tell(&app, "Not refreshed", &error.to_string());
            }
        }
        ("abort", cycle) => {
            let outcomes = engine.abort(&Selection::Cycle(cycle.into())).await;
            let missed = outcomes
                .map(|all| all.into_iter().find(|outcome| !outcome.ok).map(|outcome| outcome.message));
            if let Some(why) = missed.unwrap_or_else(|error| Some(error.to_string())) {
                notifications::tell(&app, "Not aborted", &why);
            }
        }
        ("open", _) => window::open(&app, None),
        ("panes", _) => window::open(&app, Some(Destination::Panes)),
        ("settings", _) => window::open(&app, Some(Destination::Settings)),
        ("relaunch", _) => {
            state.shared().relaunch_asked = true;
            state.nudge_duties.notify_one();
        }
        ("quit", _) => background::quit(&app, engine).await,
        _ => {}
    }
}
