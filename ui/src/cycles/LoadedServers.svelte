<!-- The MCP servers of the agent that a restart has started. -->
<script lang="ts">
  import type { Server } from "../bindings/Server";
  import type { ServerState } from "../bindings/ServerState";
  import Badge from "../components/Badge.svelte";
  import type { BadgeContent } from "../words";

  const { servers }: { servers: Server[] } = $props();

  const BADGES: Record<ServerState, BadgeContent> = {
    connected: { label: "Connected", tone: "good" },
    failed: { label: "Failed", tone: "bad" },
    starting: { label: "Still starting", tone: "active" },
    not_started: { label: "Not started", tone: "quiet" },
  };
</script>

<dl>
  {#each servers as { name, state, error } (name)}
    <dt>{name}</dt>
    <dd><Badge status={BADGES[state]} /></dd>
    <dd class="muted small">{error}</dd>
  {/each}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: fit-content(40%) max-content 1fr;
    align-items: baseline;
    gap: 3px 12px;
  }
</style>
