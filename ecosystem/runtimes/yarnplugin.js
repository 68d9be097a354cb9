// A plugin for yarn 2 and later, whose pnpm linker and nmMode make hard links from a
// store in the home folder. To a command node_modules is another disk, so they get copies.
'use strict';

const fs = require('fs');
const link = fs.link;

Object.assign(fs, {
  /** @type {(from: string, to: string, done: (error: Error | null) => void) => void} */
  link(from, to, done) {
    link(from, to, (error) => (error && error.code === 'EXDEV' ? fs.copyFile(from, to, fs.constants.COPYFILE_EXCL, done) : done(error)));
  },
});

module.exports = { name: 'fend', factory: () => ({}) };
