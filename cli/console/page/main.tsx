import { render } from "preact";
import { keepKey } from "./api.ts";
import { App } from "./app.tsx";

keepKey();
render(<App />, document.body);
