//! Every call of the API.
//!
//! To add a call, add an entry to one of the two tables and a route in `routes/`, and run `cargo test`
//! to renew the window's client. An entry's body runs on the machine that the call is for. It should only
//! hand its parameters to `fleet`, `run` or `service`.
//!
//! A `pane` of `None` means the pane of the agent that is calling.

use selfcycle_agent::{Binding, Change};
use selfcycle_cycle::{AgentId, CycleId, SessionId, SweepId, Time};
use selfcycle_store::journal::{Chain, ContextSize, Event, LogFilter, Message};
use selfcycle_store::locks::Role;

use super::host::Api;
use super::log;
pub use super::options::{TerminalOptions, WindowOptions};
use crate::fleet::checkpoints::{self, CheckpointSummary};
use crate::fleet::picking::{self, Picked, PickedAgent};
use crate::fleet::screen::{self, StyledText};
use crate::fleet::snapshot::FleetSnapshot;
use crate::fleet::whereabouts::Tracker;
use crate::fleet::{Fleet, pane};
use crate::hosts::configuring::{self, HostCheck};
use crate::run::arm::{self, ArmRequest, Armed, DryRun, Origin};
use crate::run::chain::{self, report::ChainReport};
use crate::run::control::{self, Outcome, Selection};
use crate::run::history::{self, CycleSummary};
use crate::run::messages::{self, StoredMessage};
use crate::run::parking::{self, Parked};
use crate::run::queue::{self, QueueEntry, QueueRequest, QueueSelection, Queued};
use crate::run::report::{self, FleetReport};
use crate::run::sweep::{self, Choice, StartedSweep, SweepOrigin, SweepRequest};
use crate::run::sweep_report::{self, SweepSummary};
use crate::run::work::{self, WorkReport};
use crate::service::doctor::{self, Report};
use crate::service::setup::{self, SetupReport, SetupState};
use crate::service::{instance, user_service};
use crate::{Error, Result};

crate::calls! {
    /// The calls that the window may make too. None of them takes a program to run, or a path.
    enum WindowCall for api: Api;

    /// The pane's rows with their colours, redacted.
    styled_screen(StyledScreen { pane: String }) -> Vec<Vec<StyledText>>
        = screen::styled_rows(&pane).await?;

    /// Newest first.
    checkpoints_of(CheckpointsOf { agent: AgentId }) -> Vec<CheckpointSummary>
        = checkpoints::of_agent(&api.store, agent).await?;

    /// The last `most` sizes of the agent's context, oldest first.
    context_sizes(ContextSizes { agent: AgentId, most: u32 }) -> Vec<ContextSize>
        = api.store.journal.context_sizes(&agent, most).await?;

    /// Arms a cycle, and returns at once.
    arm(Arm { request: ArmRequest, options: WindowOptions }) -> Armed
        = api.call(ArmFromTerminal { request, options: options.resolve(&api.config()?)? }).await?;

    /// Makes every check of `arm`, and arms nothing.
    preview_arm(PreviewArm { request: ArmRequest, options: WindowOptions }) -> DryRun = api.call(PreviewArmFromTerminal { request, options: options.resolve(&api.config()?)? }).await?;

    /// What a sweep would do with each agent. Arms nothing.
    preview_sweep(PreviewSweep { request: SweepRequest, options: WindowOptions }) -> Vec<Choice>
        = api.call(PreviewSweepFromTerminal { request, options: options.resolve(&api.config()?)? }).await?;

    /// Starts a sweep, and returns at once.
    start_sweep(StartSweep { request: SweepRequest, options: WindowOptions }) -> StartedSweep = api.call(StartSweepFromTerminal { request, options: options.resolve(&api.config()?)? }).await?;

    /// Adds a prompt to the queue of each agent.
    enqueue(Enqueue { request: QueueRequest }) -> Vec<Queued>
        = queue::add(&api.store, &api.program, &api.config()?, &request, api.known_caller())
            .await
            .map_err(Error::into_refusal)?;

    /// The prompts that wait, in order: of one agent, or of each in turn.
    queue(Queue { agent: Option<AgentId> }) -> Vec<QueueEntry>
        = queue::list(&api.store, &api.program, agent.as_ref()).await?;

    cancel_queued(CancelQueued { selection: QueueSelection }) -> Vec<Outcome>
        = queue::cancel(&api.store, &api.program, &selection).await?;

    /// Has prompts go next, though they are stuck or their time has not come.
    send_queued(SendQueued { ids: Vec<CycleId> }) -> Vec<Outcome>
        = queue::send_next(&api.store, &api.program, ids).await?;

    /// Returns the agent whose queue has changed. `position` counts from 1.
    move_queued(MoveQueued { id: CycleId, position: usize }) -> AgentId
        = queue::move_to(&api.store, &api.program, &id, position).await?;

    /// The answer of the agent's last turn that has ended, redacted.
    last_reply(LastReply { agent: AgentId }) -> Option<String> = {
        let located = Tracker::new(agent.clone()).locate(&api.store).await?;
        let redactor = located.binding().map(Binding::redactor).unwrap_or_default();
        work::last_answer(&api.store, agent).await?.answer.map(|answer| redactor.redact(&answer))
    };

    /// Recovers cycles, and checks the installation.
    doctor(Doctor {}) -> Report
        = doctor::examine(&api.store, &api.program).await?;

    try_alert(TryAlert {}) -> Report
        = doctor::try_alert(&api.store, &api.config()?).await;

    /// What each agent has done since then, and what needs a person now.
    report(ReportSince { since: i64, agents: Vec<AgentId> }) -> FleetReport
        = report::since(&api.store, Time(since), &agents).await?;

    /// Brings the pane into view, and returns its id.
    focus(Focus { pane: Option<String> }) -> String
        = pane::focus(pane.as_deref()).await?;

    /// Keeps the rules away from the pane's agent, or lets them back. Returns the pane's id.
    exempt(Exempt { pane: Option<String>, agent: Option<AgentId>, exempt: bool }) -> String
        = pane::set_exempt(&api.store.journal, pane.as_deref(), agent.as_ref(), exempt).await?;

    /// Stops offering to bring back the lost agents of these conversations, or all. Returns how
    /// many.
    forget_lost(ForgetLost { sessions: Option<Vec<String>> }) -> usize
        = pane::forget_lost(&api.store, sessions.as_deref()).await?;

    /// Cancels cycles or a sweep, unless they have committed to deliver.
    abort(Abort { selection: Selection }) -> Vec<Outcome>
        = control::abort(&api.store, &api.program, &selection).await?;

    /// Tells cycles to stop holding.
    proceed(Proceed { selection: Selection }) -> Vec<Outcome>
        = control::proceed(&api.store, &api.program, &selection).await?;

    /// The newest `most` cycles and every open cycle, newest first: of one agent, or of all.
    cycles(Cycles { agent: Option<AgentId>, most: u32 }) -> Vec<CycleSummary>
        = history::recent(&api.store.journal, agent.as_ref(), most).await?;

    /// One cycle, with its whole prompt and its proof.
    cycle(OneCycle { id: CycleId }) -> CycleSummary
        = history::summary(&api.store.journal, &id).await?;

    /// The newest `most` sweeps and every open sweep, newest first.
    sweeps(Sweeps { most: u32 }) -> Vec<SweepSummary>
        = sweep_report::recent(&api.store.journal, most).await?;

    /// Null if there is no sweep with this id.
    sweep(OneSweep { id: SweepId }) -> Option<SweepSummary>
        = sweep_report::find(&api.store.journal, &id).await?;

    /// The last `most` matching events before the event `before`, oldest first.
    last_events(LastEvents { filter: LogFilter, before: Option<i64>, most: u32 }) -> Vec<Event> = {
        log::check_filter(&filter)?;
        api.store.journal.last_events(&filter, before, most).await?
    };

    /// The first `most` matching events after the event `after`, oldest first.
    events_after(EventsAfter { filter: LogFilter, after: i64, most: u32 }) -> Vec<Event> = {
        log::check_filter(&filter)?;
        api.store.journal.events_after(&filter, after, most).await?
    };

    /// The last `most` matching events, as `selfcycle logs` prints them.
    log_text(LogText { filter: LogFilter, most: u32 }) -> String = {
        let mut text = Vec::new();
        log::write_text(api, filter, most, &mut text).await?;
        String::from_utf8_lossy(&text).into_owned()
    };

    /// Every chain that is under way.
    chains(Chains {}) -> Vec<Chain>
        = chain::report::all(&api.store.journal).await?;

    /// The conversation's latest messages, oldest first.
    messages(Messages { session: SessionId }) -> Vec<Message>
        = api.store.journal.recent_messages(&session).await?;

    /// Drops the links of the conversation's chain that wait, and refuses more until a person speaks.
    stop_chain(StopChain { session: SessionId }) -> ()
        = chain::stop::of_conversation(&api.store, &session).await?;

    /// Whether the agents have our plugin.
    plugin_state(PluginState {}) -> SetupState
        = setup::state(&api.store, &api.program)?;

    install_plugin(InstallPlugin {}) -> SetupReport
        = setup::install(&api.store, &api.program).await?;

    remove_plugin(RemovePlugin {}) -> SetupReport
        = setup::remove(&api.store, &api.program).await?;
}

crate::calls! {
    /// The calls that only the command line makes. Any call that takes a command to run belongs
    /// here.
    enum TerminalCall for api: Api;

    /// Every pane and every lost agent. The window reads the service's own list instead.
    list(List {}) -> Fleet = {
        let snapshot = FleetSnapshot::take(&api.store).await;
        snapshot.fleet(&api.store.journal.open_cycles().await?)
    };

    /// The pane's text, redacted.
    screen(Screen { pane: Option<String> }) -> String
        = screen::text(pane.as_deref()).await?;

    /// Newest first.
    checkpoints(Checkpoints { pane: Option<String> }) -> Vec<CheckpointSummary>
        = checkpoints::list(pane.as_deref()).await?;

    /// What each word stands for: a name, a folder, a place, or the id of a pane or a conversation.
    pick(Pick { words: Vec<String> }) -> Vec<Picked>
        = picking::pick(&api.store, &words).await?;

    /// The agent that the word stands for. With no word, the calling agent.
    pick_agent(PickAgent { word: Option<String> }) -> PickedAgent
        = picking::agent(&api.store, word.as_deref()).await?;

    parked_agents(ParkedAgents { which: Parked }) -> Vec<AgentId>
        = parking::find(&api.store.journal, which).await?;

    /// Returns once each of these parked agents is up. `change` is what they are woken for.
    wake_and_wait(WakeAndWait { agents: Vec<AgentId>, change: Change }) -> () = {
        parking::check_change(&api.store.journal, &agents, &change).await?;
        // The flags are left to the command, whose first restart tries them alone.
        let change = Change { set: change.set, unset: change.unset, ..Change::default() };
        let origin = SweepOrigin { armed_by: api.known_caller(), change, ..SweepOrigin::default() };
        parking::wake_and_wait(&api.store, &api.program, &api.config()?, &agents, origin).await?
    };

    /// The answer of the agent's last turn that has ended.
    last_answer(LastAnswer { agent: AgentId }) -> WorkReport
        = work::last_answer(&api.store, agent).await?;

    /// Refuses if the agent is the one that is calling, and so could not be waited for.
    require_other_agent(RequireOtherAgent { agent: AgentId }) -> ()
        = work::require_other_agent(&api.store, &agent).await?;

    /// The pane's current agent, or else its last agent.
    agent_in_pane(AgentInPane { pane: String }) -> Option<AgentId>
        = pane::agent_in(&api.store.journal, &pane).await?;

    /// Like `arm`, with what only a terminal may ask for.
    arm_from_terminal(ArmFromTerminal { request: ArmRequest, options: TerminalOptions }) -> Armed
        = arm_or_refuse(api, &request, &options.origin(api)).await?;

    preview_arm_from_terminal(PreviewArmFromTerminal { request: ArmRequest, options: TerminalOptions }) -> DryRun
        = arm::dry_run(&api.store, &api.config()?, &request, &options.origin(api)).await?;

    /// Like `start_sweep`, with what only a terminal may ask for.
    start_sweep_from_terminal(StartSweepFromTerminal { request: SweepRequest, options: TerminalOptions }) -> StartedSweep
        = sweep::start(&api.store, &api.program, &api.config()?, &request, options.sweep_origin(api)).await?;

    preview_sweep_from_terminal(PreviewSweepFromTerminal { request: SweepRequest, options: TerminalOptions }) -> Vec<Choice> = {
        api.config()?;
        sweep::preview(&api.store, &request, &options.change).await?
    };

    /// Like `stop_chain`, even if the pane's agent has no chain yet.
    stop_chain_in_pane(StopChainInPane { pane: String }) -> ()
        // A mistake in the config must not keep a person from the brake.
        = chain::stop::in_pane(&api.store, &api.config().unwrap_or_default(), &pane).await?;

    /// Stores the calling agent's next turn.
    leave_message(LeaveMessage { text: String }) -> StoredMessage
        = messages::leave(&api.store, &api.config()?, &text).await?;

    /// The chains of live agents. With no pane and outside any agent, those of every agent.
    chain_reports(ChainReports { pane: Option<String> }) -> Vec<ChainReport>
        = chain::report::of_pane(&api.store.journal, pane.as_deref()).await?;

    /// Like `list`, with each host's agents as last seen. Asks no host.
    list_without_asking(ListWithoutAsking {}) -> Fleet
        = api.hosts.with_last_seen(List {}.run(api).await?);

    /// Tries each host.
    hosts(CheckHosts {}) -> Vec<HostCheck>
        = configuring::check_all(&api.hosts, &api.scope).await?;

    /// Writes the host into the config, if it answers.
    add_host(AddHost { name: String, ssh: String, command: Option<String> }) -> HostCheck
        = configuring::add(&api.hosts, &name, &ssh, command).await?;

    remove_host(RemoveHost { name: String }) -> ()
        = configuring::remove(&api.hosts, &name)?;

    /// Has the system run `watch` for this user from now on. Returns what was done, in sentences.
    install_watch(InstallWatch {}) -> Vec<String> = {
        // The service would run with no rule and no alert's command.
        api.config()?;
        user_service::install(api.paths(), api.program()).await?
    };

    remove_watch(RemoveWatch {}) -> Vec<String>
        = user_service::remove().await?;

    /// Tries each call of the multiplexer in a scratch workspace.
    probe(Probe {}) -> Report
        = doctor::probe(api.paths(), api.program()).await;

    /// Asks the app and `watch` to restart. Returns those that were running.
    relaunch(Relaunch {}) -> Vec<Role> = {
        // Neither restarts while the config has a mistake.
        api.config()?;
        instance::request_relaunch(&api.store.paths).await?
    };
}

/// To a person or an agent, a store that fails is one more reason why nothing was armed.
async fn arm_or_refuse(api: &Api, request: &ArmRequest, origin: &Origin) -> Result<Armed> {
    let armed =
        queue::arm_or_put_first(&api.store, &api.program, &api.config()?, request, origin).await;
    armed.map_err(Error::into_refusal)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::typescript::Client;

    fn window_accepts(call: &str, params: Value) -> bool {
        serde_json::from_value::<WindowCall>(json!({ "call": call, "params": params })).is_ok()
    }

    #[test]
    fn export_bindings_of_the_engines_calls() {
        let mut client = Client::default();
        WindowCall::describe(&mut client);
        client.export("engine").unwrap();
    }

    #[test]
    fn the_window_has_no_way_to_name_a_command_to_run() {
        let request = json!(ArmRequest::new(crate::CycleMode::Refresh, None));
        let mut with_check = request.clone();
        with_check["check"] = json!("true");
        assert!(window_accepts(
            "arm",
            json!({ "request": request, "options": {} })
        ));
        assert!(!window_accepts(
            "arm",
            json!({ "request": with_check, "options": {} })
        ));
        assert!(!window_accepts(
            "arm",
            json!({ "request": request, "options": {}, "check": "true" })
        ));
        assert!(!window_accepts(
            "arm_from_terminal",
            json!({ "request": request, "options": TerminalOptions::default() })
        ));
    }

    #[tokio::test]
    async fn a_call_and_its_reply_travel_as_json_and_need_no_valid_config() {
        let scratch = selfcycle_store::samples::ScratchStore::new().await;
        let agent = scratch
            .see(&selfcycle_store::samples::binding("api", "one", 1), 0, &[1])
            .await;
        scratch.arm("c1", &agent, crate::CycleMode::Send).await;
        std::fs::write(&scratch.store.paths.config, "not toml").unwrap();
        let api = Api::open(
            scratch.store.paths.clone(),
            crate::run::spawner::Program::own().unwrap(),
        )
        .await
        .unwrap();
        assert!(api.config().is_err());

        let sent = json!(WindowCall::cycles(Cycles {
            agent: Some(agent.id),
            most: 5
        }));
        let reply = serde_json::from_value::<WindowCall>(sent)
            .unwrap()
            .run(&api)
            .await
            .unwrap();
        let cycles: Vec<CycleSummary> = serde_json::from_value(reply).unwrap();
        assert_eq!(
            (cycles[0].id.as_str(), cycles[0].name.as_str()),
            ("c1", "api")
        );
    }
}
