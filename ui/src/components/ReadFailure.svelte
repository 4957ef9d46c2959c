<!-- Says why a value could not be read, in the place where the value would be. -->
<script lang="ts">
  import type { Failure } from "../bindings/Failure";
  import { sentence } from "../words";

  const { failure }: { failure: Failure | undefined } = $props();
</script>

{#if failure}
  <p class="muted" role="alert">{sentence(failure.message)}.</p>
{/if}
