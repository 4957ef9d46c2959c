//! Which machines each call goes to, and how their replies become one.
//!
//! A call that names an agent or a cycle goes to that one's machine, and never to another. A call for all agents
//! goes to every machine, side by side.

mod gathering;
mod lists;
mod one_machine;
mod picking;
mod several_agents;
mod sweeps;
