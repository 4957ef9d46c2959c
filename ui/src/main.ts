import { mount } from "svelte";

import App from "./App.svelte";
import "./theme.css";
import { recall } from "./view.svelte";

// First, so that the window never shows another page on its way to the one it had.
await recall();
mount(App, { target: document.body });
