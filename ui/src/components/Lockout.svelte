<script lang="ts">
  import type { Lockout } from "../bindings/Lockout";
  import { sentence } from "../words";

  const { lockout }: { lockout: Lockout } = $props();
</script>

<section role="alert">
  <h2>{lockout.mux} is shutting Selfcycle out</h2>
  <p class="step">{sentence(lockout.step)}.</p>
  <p class="muted">Until then, no agent in {lockout.mux} can be cycled from here. This window notices by itself.</p>
</section>

<style>
  section {
    display: grid;
    flex: none;
    gap: 4px;
    padding: 14px 16px;
    border-top: 1px solid color-mix(in srgb, var(--attention) 35%, var(--surface));
    background: color-mix(in srgb, var(--attention) 9%, var(--surface));
  }

  h2 {
    font-size: 15px;
  }

  .step {
    font-weight: 600;
  }
</style>
