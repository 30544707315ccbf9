// Light or dark: the system's choice, until the user makes one.

const THEME = "turnout.theme";
const systemIsDark = () => matchMedia("(prefers-color-scheme: dark)").matches;

export const isDark = () => (localStorage.getItem(THEME) ?? (systemIsDark() ? "dark" : "light")) === "dark";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

export function switchTheme() {
  if (isDark() === systemIsDark()) localStorage.setItem(THEME, isDark() ? "light" : "dark");
  else localStorage.removeItem(THEME);
  applyTheme();
}
