<!-- Says why a value could not be read, in the place where the value would be. -->
<script lang="ts">
  import type { Failure } from "../bindings/Failure";
  import { sentence } from "../words";

  const { failure }: { failure: Failure | undefined } = $props();
  /** A banner says this once for the whole window. */
  const isOfHost = $derived(failure?.refusal === "host_unreachable" || failure?.refusal === "host_unusable");
</script>

{#if failure && !isOfHost}
  <p class="muted" role="alert">{sentence(failure.message)}.</p>
{/if}
