const { log } = console;

let isRead = false;
require('fs').readFile(__filename, 'utf8', () => {
  isRead = true;
  log('read');
});
const spin = () => (isRead ? log('spinning ends') : setImmediate(spin));
spin();
