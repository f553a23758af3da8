// The few parts of the editor's API that the extension uses, so that checking it needs no npm.
declare module "vscode" {
  interface Disposable {
    dispose(): void;
  }
  class Uri {
    static file(path: string): Uri;
    static parse(text: string): Uri;
    static from(parts: { scheme: string; path: string; query: string }): Uri;
    scheme: string;
    path: string;
    query: string;
    fsPath: string;
  }
  interface Folder {
    uri: Uri;
  }
  interface Tab {
    input?: { modified?: Uri };
  }
  interface Selection {
    isEmpty: boolean;
    start: { line: number };
    end: { line: number };
  }

  const commands: {
    registerCommand(name: string, run: (...given: unknown[]) => unknown): Disposable;
    executeCommand(name: string, ...given: unknown[]): Promise<unknown>;
  };
  const env: { asExternalUri(address: Uri): Promise<Uri>; openExternal(address: Uri): Promise<boolean> };
  const window: {
    activeTextEditor?: { document: { uri: Uri }; selection: Selection };
    tabGroups: { all: { tabs: Tab[] }[]; close(tabs: Tab[]): Promise<boolean> };
    createOutputChannel(name: string): Disposable & { append(text: string): void; show(keepFocus: boolean): void };
    createStatusBarItem(): Disposable & { text: string; command?: string; show(): void };
    createTerminal(how: { name: string; cwd: string; shellPath: string; shellArgs: string[] }): { show(): void };
    showErrorMessage(message: string): Promise<undefined>;
    showInputBox(how: { prompt: string; ignoreFocusOut: boolean }): Promise<string | undefined>;
    showTextDocument(uri: Uri): Promise<unknown>;
    showWarningMessage(
      message: string,
      how: { modal: boolean; detail: string },
      ...answers: string[]
    ): Promise<string | undefined>;
    showWorkspaceFolderPick(): Promise<Folder | undefined>;
  };
  const workspace: {
    workspaceFolders?: Folder[];
    getConfiguration(section: string): { get<T>(name: string, otherwise: T): T };
    getWorkspaceFolder(uri: Uri): Folder | undefined;
    registerTextDocumentContentProvider(
      scheme: string,
      provider: { provideTextDocumentContent(uri: Uri): string },
    ): Disposable;
    saveAll(untitledToo: boolean): Promise<boolean>;
  };
}
