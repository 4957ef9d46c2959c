import { mount } from "svelte";

import App from "./App.svelte";
import { loadSavedView } from "./saved-view";
import "./theme.css";
import "./layers.css";

// Before mounting, so that the default page never flashes up.
await loadSavedView();
mount(App, { target: document.body });
