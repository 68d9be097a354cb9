"""Evaluates each line of its input, and prints the value or the error. It runs on either side."""
import errno, fcntl, mmap, os, signal, sqlite3, struct, sys, threading, time

F_OFD_SETLK, F_OFD_SETLKW = 37, 38
files, databases = {}, {}


def record(kind, start=0, length=0):
    return struct.pack("hhqqi4x", kind, os.SEEK_SET, start, length, 0)


def take(fd, kind, wait=False, shared=False):
    if kind == "flock":
        fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        return
    commands = (F_OFD_SETLK, F_OFD_SETLKW) if kind == "ofd" else (fcntl.F_SETLK, fcntl.F_SETLKW)
    fcntl.fcntl(fd, commands[wait], record(fcntl.F_RDLCK if shared else fcntl.F_WRLCK))


def lock(path, kind, **how):
    if path not in files:
        files[path] = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    take(files[path], kind, **how)


def close(path):
    os.close(files.pop(path))


def holder(fd, start=0, length=0):
    kind, _, start, length, pid = struct.unpack("hhqqi4x", fcntl.fcntl(fd, fcntl.F_GETLK, record(fcntl.F_WRLCK, start, length)))
    return None if kind == fcntl.F_UNLCK else ("shared" if kind == fcntl.F_RDLCK else "exclusive", start, length, pid)


def count(path, times, mapped):
    """Adds to a number in a file that stays open, under a lock on another file."""
    with open(path, "r+b", buffering=0) as data, open(path + ".lock", "w") as guard:
        memory = mmap.mmap(data.fileno(), 8) if mapped else None
        for _ in range(times):
            fcntl.flock(guard, fcntl.LOCK_EX)
            if mapped:
                memory[:8] = b"%08d" % (int(memory[:8]) + 1)
            else:
                os.pwrite(data.fileno(), b"%08d" % (int(os.pread(data.fileno(), 8, 0)) + 1), 0)
            fcntl.flock(guard, fcntl.LOCK_UN)


def sql(path, statement):
    if path not in databases:
        databases[path] = sqlite3.connect(path, timeout=0, isolation_level=None)
    return databases[path].execute(statement).fetchall()


def disconnect(path):
    databases.pop(path).close()


def insert(path, side, rows, reconnect):
    for row in range(rows):
        if path not in databases:
            sql(path, "pragma busy_timeout=300000")
        sql(path, f"insert into t values ('{side}', {row})")
        if reconnect or row == rows - 1:
            disconnect(path)


def append(path, mode, side, lines):
    with open(path, mode, buffering=0) as log:
        for line in range(lines):
            log.write(f"{side} {line} {'x' * 90}\n".encode())


def append_until(path, side, stop):
    """Keeps appending for as long as the other side does, and returns the number of lines."""
    lines = 0
    with open(path, "ab", buffering=0) as log:
        while lines < 1000 or not os.path.exists(stop):
            log.write(f"{side} {lines} {'x' * 90}\n".encode())
            lines += 1
            time.sleep(0.001)
    return lines


def outcome(act):
    try:
        result = act()
        return "ok" if result is None else str(result)
    except OSError as error:
        return errno.errorcode[error.errno]
    except Exception as error:
        return str(error)


def in_child(act):
    """Starts act in another process, and returns a function that waits for its outcome."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.write(writer, outcome(act).encode())
        os._exit(0)
    os.close(writer)

    def wait():
        os.waitpid(pid, 0)
        with open(reader) as result:
            return result.read()

    return wait


def rules(path):
    """Returns what the rules of each kind of lock come to, among the processes of one command."""
    seen, me = {}, os.getpid()
    fresh = lambda flags=os.O_RDWR: os.open(path, flags | os.O_CREAT, 0o644)
    other = lambda kind, **how: in_child(lambda: take(fresh(), kind, **how))()

    fd = fresh()
    fcntl.lockf(fd, fcntl.LOCK_EX, 30, 10)
    fcntl.lockf(fd, fcntl.LOCK_UN, 5, 20)
    fcntl.lockf(fd, fcntl.LOCK_SH, 5, 35)
    found = lambda at: (lambda it: it and (it[:3], it[3] == me))(holder(fd, at, 1))
    seen["ranges"] = in_child(lambda: [found(at) for at in (9, 10, 22, 25, 39, 40)])()
    seen["after a child's exit"] = other("posix")
    seen["flock beside ranges"] = other("flock")
    os.close(fresh(os.O_RDONLY))
    seen["after any close"] = other("posix")
    seen["after the owner's exit"] = in_child(lambda: take(fd, "posix"))(), other("posix")
    os.close(fd)

    for kind in "ofd", "flock":
        fd, second = fresh(), fresh()
        take(fd, kind)
        seen[kind + " in one process"] = outcome(lambda: take(second, kind))
        os.close(second)
        copy = os.dup(fd)
        os.close(fd)
        seen[kind + " with a copy open"] = other(kind)
        take(copy, kind, shared=True)
        seen[kind + " made shared"] = other(kind, shared=True), other(kind)
        os.close(copy)
        for _ in range(20):
            fd = fresh()
            take(fd, kind)
            os.close(fd)

    def interrupted():
        def stop(*_):
            raise InterruptedError(errno.EINTR, "")

        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        take(fresh(), "posix", wait=True)

    fd = fresh()
    take(fd, "posix")
    seen["a signal"] = in_child(interrupted)()
    os.close(fd)

    # Each waits for the other's byte. Whichever asks last is refused, and gives way.
    def cross(mine, theirs, both_hold):
        fcntl.lockf(fd, fcntl.LOCK_EX, 1, mine)
        both_hold()
        result = outcome(lambda: fcntl.lockf(fd, fcntl.LOCK_EX, 1, theirs))
        fcntl.lockf(fd, fcntl.LOCK_UN)
        return result

    def until_child_holds():
        while not holder(fd, 2, 1):
            time.sleep(0.001)

    fd = fresh()
    fcntl.lockf(fd, fcntl.LOCK_EX, 1, 1)
    child = in_child(lambda: cross(2, 1, lambda: None))
    seen["a deadlock"] = sorted([cross(1, 2, until_child_holds), child()])
    os.close(fd)
    return seen


def crowd(path, size):
    """Starts threads that each wait for a lock, and returns once all are in that call."""
    def wait(fd):
        take(fd, "flock", wait=True)
        os.close(fd)

    def in_flock(thread):
        with open(f"/proc/self/task/{thread.native_id}/syscall") as call:
            return call.read().split()[2:3] == [hex(fcntl.LOCK_EX)]

    global waiters
    waiters = [threading.Thread(target=wait, args=[os.open(path, os.O_RDONLY)]) for _ in range(size)]
    for thread in waiters:
        thread.start()
    while not all(map(in_flock, waiters)):
        time.sleep(0.01)


for line in sys.stdin:
    print(outcome(lambda: eval(line)), flush=True)
