-- Jumps from the call of `add` in the open file to its definition, and prints where that is.
local ok, problem = pcall(function()
  local id = vim.lsp.start_client({ cmd = { vim.env.SERVER, "lsp" }, root_dir = vim.fn.getcwd() })
  vim.lsp.buf_attach_client(0, id)
  local start = vim.api.nvim_get_current_buf()
  assert(vim.wait(120000, function()
    local client = vim.lsp.get_client_by_id(id)
    return client and client.initialized
  end), "the server did not start")
  vim.fn.search("add(1")
  vim.lsp.buf.definition()
  assert(vim.wait(120000, function()
    return vim.api.nvim_get_current_buf() ~= start
  end), "no definition came")
  local found = { uri = vim.uri_from_bufnr(0), line = vim.fn.line("."), word = vim.fn.expand("<cword>") }
  io.stdout:write(vim.fn.json_encode(found), "\n")
end)
if not ok then
  io.stderr:write(tostring(problem), "\n")
end
vim.cmd(ok and "qall!" or "cquit")
