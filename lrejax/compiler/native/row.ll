; Copies each problem's row of a table, which begins at its element `starts`, into a vector for each column.
; It goes by squares of $W, so it reads up to $W - 1 elements beyond a row. The vector before `target` tells which
; rows are there already, as they mostly are within a solver's step, and is zero at first. One or two that are missing are
; copied on their own.
declare i64 @llvm.ctpop.i64(i64)
declare i64 @llvm.cttz.i64(i64, i1)
define internal void @row(ptr %table, $F %starts, i64 %columns, ptr %target) #0 {
entry:
  %square = alloca <$SQUARE x double>
  %offsets = alloca $I
  %whole = fptosi $F %starts to $I
  %key = add $I %whole, splat (i64 1)
  %key.at = getelementptr $I, ptr %target, i64 -1
  %held = load $I, ptr %key.at, align 8
  %stale = icmp ne $I %key, %held
  %bits = bitcast $B %stale to i$W
  %any = icmp ne i$W %bits, 0
  br i1 %any, label %fetch, label %done
fetch:
  store $I %key, ptr %key.at, align 8
  store $I %whole, ptr %offsets
  %all = zext i$W %bits to i64
  %count = call i64 @llvm.ctpop.i64(i64 %all)
  %few = icmp ule i64 %count, 2
  br i1 %few, label %single, label %begin
single:
  %left = phi i64 [ %all, %fetch ], [ %rest, %copied ]
  %lane = call i64 @llvm.cttz.i64(i64 %left, i1 true)
  %own.at = getelementptr i64, ptr %offsets, i64 %lane
  %own = load i64, ptr %own.at
  %from = getelementptr double, ptr %table, i64 %own
  %to = getelementptr double, ptr %target, i64 %lane
  br label %element
element:
  %j = phi i64 [ 0, %single ], [ %next.j, %element ]
  %value.at = getelementptr double, ptr %from, i64 %j
  %value = load double, ptr %value.at
  %slot = getelementptr $F, ptr %to, i64 %j
  store double %value, ptr %slot
  %next.j = add i64 %j, 1
  %more.j = icmp slt i64 %next.j, %columns
  br i1 %more.j, label %element, label %copied
copied:
  %lower = sub i64 %left, 1
  %rest = and i64 %left, %lower
  %more.lanes = icmp ne i64 %rest, 0
  br i1 %more.lanes, label %single, label %done
begin:
  %column = phi i64 [ 0, %fetch ], [ %next.column, %turn ]
  %part = getelementptr double, ptr %table, i64 %column
  br label %copy
copy:
  %i = phi i64 [ 0, %begin ], [ %next.i, %copy ]
  %offset.at = getelementptr i64, ptr %offsets, i64 %i
  %offset = load i64, ptr %offset.at
  %row.at = getelementptr double, ptr %part, i64 %offset
  %row = load $F, ptr %row.at, align 8
  %line = getelementptr $F, ptr %square, i64 %i
  store $F %row, ptr %line
  %next.i = add i64 %i, 1
  %more.i = icmp slt i64 %next.i, $W
  br i1 %more.i, label %copy, label %turn
turn:
  %rows = load <$SQUARE x double>, ptr %square
  %turned = shufflevector <$SQUARE x double> %rows, <$SQUARE x double> poison, <$SQUARE x i32> $TRANSPOSED
  %here = getelementptr $F, ptr %target, i64 %column
  store <$SQUARE x double> %turned, ptr %here, align 8
  %next.column = add i64 %column, $W
  %more.columns = icmp slt i64 %next.column, %columns
  br i1 %more.columns, label %begin, label %done
done:
  ret void
}
